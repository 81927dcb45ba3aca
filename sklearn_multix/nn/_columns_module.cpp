// The Python face of the kernel. It takes addresses, so it links against no version of torch;
// its callers, _stack.py and _product.py, own the memory and check the shapes.
#include <Python.h>

#include "_product.hpp"
#include "_stack.hpp"

// Raised with _kernel.py's whenever an argument changes, so that an older build is left unused.
constexpr long INTERFACE = 3;

// bfloat16 stands in for single precision only.
using Wide = std::conditional_t<BFLOAT16, float, double>;

static PyObject* stack(PyObject*, PyObject* arguments) {
    Sizes n;
    int item_size, threads;
    PyObject* given;
    if (!PyArg_ParseTuple(arguments, "(llllllllll)O!ii", &n.M, &n.B, &n.L, &n.D, &n.H, &n.S, &n.N,
                          &n.slice_rows, &n.kept, &n.own_columns, &PyList_Type, &given, &item_size,
                          &threads))
        return nullptr;
    constexpr Py_ssize_t COUNT = sizeof(Arrays<float>) / sizeof(void*);
    void* addresses[COUNT] = {};
    for (Py_ssize_t i = 0; i < std::min(COUNT, PyList_Size(given)); ++i)
        addresses[i] = PyLong_AsVoidPtr(PyList_GetItem(given, i));
    if (PyErr_Occurred()) return nullptr;
    Py_BEGIN_ALLOW_THREADS
    (item_size == 4 ? run_stack<float> : run_stack<Wide>)(n, addresses, threads);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyObject* multiply(PyObject*, PyObject* arguments) {
    Product p;
    unsigned long long a, b, bias, out;
    int a_size, b_size, threads;
    if (!PyArg_ParseTuple(arguments, "(llll)(Klll)(Klll)KKiii", &p.members, &p.rows, &p.depth,
                          &p.width, &a, &p.a.member, &p.a.row, &p.a.column, &b, &p.b.member,
                          &p.b.row, &p.b.column, &bias, &out, &a_size, &b_size, &threads))
        return nullptr;
    p.a.data = reinterpret_cast<void*>(a);
    p.b.data = reinterpret_cast<void*>(b);
    p.bias = reinterpret_cast<void*>(bias);
    p.out = reinterpret_cast<void*>(out);
    Py_BEGIN_ALLOW_THREADS
    if (a_size != b_size)
        run_mixed_product(p);
    else
        (a_size == 4 ? run_product<float> : run_product<Wide>)(p, threads);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyObject* is_amd(PyObject*, PyObject*) {
#if defined(__x86_64__) && defined(__linux__)
    return PyBool_FromLong(__builtin_cpu_is("amd"));
#else
    Py_RETURN_FALSE;
#endif
}

static PyObject* is_runnable(PyObject*, PyObject*) {
#if defined(ROUND_FACTORS)
    return PyBool_FromLong(__builtin_cpu_supports("avx512bf16"));
#else
    Py_RETURN_TRUE;  // torch has already vouched for the other instruction sets
#endif
}

static PyObject* interface(PyObject*, PyObject*) { return PyLong_FromLong(INTERFACE); }

#define JOIN(a, b) a##b
#define INIT(name) JOIN(PyInit_, name)
#define QUOTE(name) #name
#define NAME(name) QUOTE(name)

static PyMethodDef methods[] = {{"stack", stack, METH_VARARGS, nullptr},
                                {"multiply", multiply, METH_VARARGS, nullptr},
                                {"is_amd", is_amd, METH_NOARGS, nullptr},
                                {"is_runnable", is_runnable, METH_NOARGS, nullptr},
                                {"interface", interface, METH_NOARGS, nullptr},
                                {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, NAME(MODULE), nullptr, 0, methods};

PyMODINIT_FUNC INIT(MODULE)() { return PyModule_Create(&definition); }
