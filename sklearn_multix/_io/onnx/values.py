"""Arrays that record NumPy's operations as ONNX nodes, in place of computing them."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_SERIALS = count()


class Value(NDArrayOperatorsMixin):
    """The result of one node. Its type is known, and its shape is not.

    Unlike in NumPy, a constant never widens a float, and ``/`` of integers gives float64.
    """

    __hash__ = object.__hash__

    def __init__(self, kind: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> None:
        self.kind, self.attributes = kind, attributes
        self.inputs = [as_value(given) for given in inputs]
        self.dtype: np.dtype = self.inputs[0].dtype if dtype is None else np.dtype(dtype)
        self.serial = next(_SERIALS)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        if method != "__call__" or ufunc.__name__ not in _UFUNCS:
            return NotImplemented
        return _UFUNCS[ufunc.__name__](*inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _FUNCTIONS[function](*args, **options) if function in _FUNCTIONS else NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("A graph's values are not known until it runs.")

    def __getitem__(self, key: Any) -> Any:
        """Index with slices, None, one ``...``, and at most one index or array of indices."""
        parts = key if isinstance(key, tuple) else (key,)
        rest = next((at for at, part in enumerate(parts) if part is ...), len(parts))
        axes = [(at if at < rest else at - len(parts), part) for at, part in enumerate(parts)]
        added = [axis for axis, part in axes if part is None]
        found = Value("Unsqueeze", self, added) if added else self
        for axis, part in axes:
            if isinstance(part, slice) and part != slice(None):
                stop = 2**62 if part.stop is None else part.stop
                found = Value("Slice", found, [int(part.start or 0)], [int(stop)], [axis])
        for axis, part in axes:
            if not (part is None or part is ... or isinstance(part, slice)):
                found = Value("Gather", found, as_value(part, np.int64), axis=axis)
        return found

    def size_of(self, axis: int) -> Any:
        return Value("Shape", self, dtype=np.int64)[axis]

    def astype(self, dtype: Any) -> Any:
        return self if self.dtype == dtype else Value("Cast", self, dtype=dtype, to=np.dtype(dtype))

    def reshape(self, *shape: int) -> Any:
        """Reshape as NumPy does, except that a 0 keeps the size of that axis."""
        return Value("Reshape", self, shape)

    def clip(self: Any, low: Any = None, high: Any = None) -> Any:
        raised = self if low is None else np.maximum(self, low)
        return raised if high is None else np.minimum(raised, high)

    def _reduce(self, kind: str, axis: int | None, keepdims: bool) -> Any:
        numbers = self.astype(np.int64) if self.dtype == bool else self
        return Value(kind, numbers, *([] if axis is None else [[axis]]), keepdims=keepdims)

    def sum(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return self._reduce("ReduceSum", axis, keepdims)

    def mean(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return self._reduce("ReduceMean", axis, keepdims)

    def max(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return self._reduce("ReduceMax", axis, keepdims)

    def min(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return self._reduce("ReduceMin", axis, keepdims)

    def any(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return self.sum(axis, keepdims) > 0

    def argmax(self, axis: int) -> Any:
        return Value("ArgMax", self, dtype=np.int64, axis=axis, keepdims=False)

    def cumsum(self, axis: int = 0) -> Any:
        return Value("CumSum", self, axis)


def as_value(given: Any, dtype: Any = None) -> Any:
    """Return a Value of this type.

    To index a constant with a Value, write ``as_value(table)[rows]``.
    """
    if isinstance(given, Value):
        return given if dtype is None else given.astype(dtype)
    array = np.asarray(given, dtype)
    return Value("Constant", dtype=array.dtype, array=array)


def graph_input(name: str, dtype: Any, shape: Sequence[int | str], default: Any) -> Any:
    return Value("Input", dtype=dtype, name=name, shape=shape, default=default)


def gram(x: Any) -> Any:
    """Return ``x @ x.T``, written so that onnxruntime 1.20 keeps it in float64."""
    return Value("Einsum", x, x, equation="ik,jk->ij")


def arange(stop: Value) -> Any:
    return Value("Range", 0, stop, 1)


def tile_rows(row: Any, n_rows: Value) -> Any:
    """Repeat a row ``n_rows`` times."""
    return Value("Expand", row, np.concatenate([n_rows[None], [1]]))


def scatter(into: Any, columns: Any, values: Any, how: str = "none") -> Any:
    """Put ``values`` at ``columns`` of the last axis; or "add" them, or keep the "min" or "max"."""
    columns = np.broadcast_arrays(as_value(columns, np.int64), values)[0]
    return Value("ScatterElements", into, columns, values, axis=-1, reduction=how)


def for_each(n_rows: Value, function: Callable[[Any], Value]) -> Any:
    """Stack ``function(row)`` in a loop, where all rows at once would take too much memory."""
    row = Value("Variable", dtype=np.int64)
    result = function(row)
    return Value("ForEach", row, result, n_rows, dtype=result.dtype)


def until_settled(start: Value, step: Callable[[Any], Value], most_steps: int) -> Any:
    """Apply ``step`` to ``start`` again and again, until that changes nothing."""
    state = Value("Variable", dtype=start.dtype)
    result = step(state)
    return Value("While", state, result, most_steps, start, (result != state).any())


def checked(x: Value, is_wrong: Value, message: str) -> Any:
    """Return ``x``, but make the run fail with ``message`` if any flag is set.

    The message is the name of a look-up that is then out of range.
    """
    return x + Value("Gather", np.zeros(1, x.dtype), is_wrong.any().astype(np.int64), name=message)


def _alike(*given: Any, least: Any = bool) -> list[Any]:
    """Convert the values to one type. Booleans that meet arithmetic become the ``least`` type."""
    types = [part.dtype for part in given if isinstance(part, Value)]
    floats = [dtype for dtype in types if dtype.kind == "f"]
    constants = [np.asarray(part).dtype for part in given if not isinstance(part, Value)]
    dtype = np.result_type(*(floats or [*types, *constants, least]))
    return [as_value(part, dtype) for part in given]


def _arithmetic(kind: str, least: Any = np.int64) -> Callable[..., Value]:
    return lambda *given: Value(kind, *_alike(*given, least=least))


def _test(kind: str) -> Callable[..., Value]:
    return lambda *given: Value(kind, *_alike(*given), dtype=bool)


def _where(condition: Any, chosen: Any, other: Any) -> Value:
    chosen, other = _alike(chosen, other, least=np.int64)
    return Value("Where", as_value(condition, bool), chosen, other, dtype=chosen.dtype)


def _concatenate(parts: Sequence[Any], axis: int = 0) -> Value:
    return Value("Concat", *_alike(*parts), axis=axis)


def _broadcast(*parts: Any) -> list[Value]:
    shapes = [Value("Shape", part, dtype=np.int64) for part in parts]
    return [reduce(partial(Value, "Expand"), shapes, part) for part in parts]


_UFUNCS: dict[str, Callable[..., Any]] = {
    "add": _arithmetic("Add"),
    "subtract": _arithmetic("Sub"),
    "multiply": _arithmetic("Mul"),
    "divide": _arithmetic("Div", np.float64),
    "matmul": _arithmetic("MatMul"),
    "maximum": _arithmetic("Max"),
    "minimum": _arithmetic("Min"),
    "remainder": _arithmetic("Mod"),
    "negative": _arithmetic("Neg"),
    "absolute": _arithmetic("Abs"),
    "sign": _arithmetic("Sign"),
    "sqrt": _arithmetic("Sqrt", np.float64),
    "exp": _arithmetic("Exp"),
    "log": _arithmetic("Log"),
    "log1p": lambda x: np.log(1 + x),
    "tanh": _arithmetic("Tanh"),
    # onnxruntime's Sigmoid has an absolute error, which a later logit would blow up.
    "expit": lambda x: 1 / (1 + np.exp(-x.clip(-80))),
    "logit": lambda p: np.log(p / (1 - p)),
    "square": lambda x: x * x,
    "power": _arithmetic("Pow"),
    "equal": _test("Equal"),
    "not_equal": lambda a, b: ~(a == b),
    "greater": _test("Greater"),
    "greater_equal": _test("GreaterOrEqual"),
    "less": _test("Less"),
    "less_equal": _test("LessOrEqual"),
    "isnan": _test("IsNaN"),
    "isinf": _test("IsInf"),
    "bitwise_and": _test("And"),
    "bitwise_or": _test("Or"),
    "invert": _test("Not"),
}
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.concatenate: _concatenate,
    np.hstack: partial(_concatenate, axis=-1),
    np.stack: lambda parts, axis: _concatenate(
        [Value("Unsqueeze", p, [axis]) for p in parts], axis
    ),
    np.broadcast_arrays: _broadcast,
    np.take_along_axis: lambda x, at, axis: Value("GatherElements", x, at, axis=axis),
    np.flatnonzero: lambda x: Value("NonZero", x.reshape(-1), dtype=np.int64)[0],
}
