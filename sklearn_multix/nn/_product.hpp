// out[m] = a[m] b[m] + bias[m], for matrices of any size.
#pragma once

#include "_matrices.hpp"

struct Operand {
    const void* data;
    long member, row, column;  // strides, of which one of the last two is 1
};

struct Product {
    long members, rows, depth, width;
    Operand a, b;
    const void* bias;  // (members, width), or null
    void* out;         // (members, rows, width)
};

// A task is a tile of the result. Each sum runs in order of depth, so neither the tiling nor the
// thread count changes it.
template <typename T>
void run_product(const Product& p, int threads) {
    using M = Matrices<T>;
    constexpr long MOST_ROWS = 256, MOST_WIDTH = 320, DEPTH = 128 * M::PER_WORD;
    long bands = divide_up(p.rows, MOST_ROWS), groups = divide_up(p.width, MOST_WIDTH);
    if (p.members * bands * groups < 4 * threads && p.members * bands * groups % threads)
        (p.rows > p.width ? bands : groups) *= threads;
    const long ROWS = round_up(divide_up(p.rows, bands), 8);
    const long WIDTH = round_up(divide_up(p.width, groups), M::LANES);
    bands = divide_up(p.rows, ROWS), groups = divide_up(p.width, WIDTH);
#pragma omp parallel num_threads(threads)
    {
        [[maybe_unused]] const FlushDenormals flush;
        const Buffer<T> packed(M::room_for_strips(DEPTH, WIDTH)),
            words(M::room_for_words(ROWS, DEPTH));
        const Buffer<T> bias(WIDTH), padded(p.width % M::LANES ? ROWS * WIDTH : 0);
#pragma omp for schedule(static) nowait
        for (long task = 0; task < p.members * bands * groups; ++task) {
            const long m = task / groups / bands, top = task / groups % bands * ROWS;
            const long left = task % groups * WIDTH;
            const long rows = std::min(ROWS, p.rows - top), width = std::min(WIDTH, p.width - left);
            const T* a = static_cast<const T*>(p.a.data) + m * p.a.member + top * p.a.row;
            const T* b = static_cast<const T*>(p.b.data) + m * p.b.member + left * p.b.column;
            T* const out = static_cast<T*>(p.out) + (m * p.rows + top) * p.width + left;
            const bool is_ragged = width % M::LANES;
            T* const tile = is_ragged ? padded : out;
            const long stride = is_ragged ? WIDTH : p.width;
            std::fill_n(&bias[0], WIDTH, T(0));
            if (p.bias)
                std::copy_n(static_cast<const T*>(p.bias) + m * p.width + left, width, &bias[0]);
            for (long from = 0; from < p.depth; from += DEPTH) {
                const long depth = std::min(DEPTH, p.depth - from);
                M::multiply(
                    {a + from * p.a.column, p.a.row, p.a.column},
                    M::pack({b + from * p.b.row, p.b.row, p.b.column}, depth, width, packed),
                    {from ? tile : bias, from ? stride : 0}, tile, stride, rows, depth,
                    round_up(width, M::LANES), words);
            }
            if (is_ragged)
                for (long i = 0; i < rows; ++i)
                    std::copy_n(tile + i * stride, width, out + i * p.width);
        }
    }
}

// The same product of a few rows in double precision, with contiguous weights and bias in single.
// Reading the weights is nearly all of its cost, so they stay narrow, and a zero skips its row.
inline void run_mixed_product(const Product& p) {
    for (long row = 0; row < p.members * p.rows; ++row) {
        const long m = row / p.rows;
        const double* a = static_cast<const double*>(p.a.data) + m * p.a.member;
        const float* b = static_cast<const float*>(p.b.data) + m * p.b.member;
        const float* bias = static_cast<const float*>(p.bias);
        double* const out = static_cast<double*>(p.out) + row * p.width;
        for (long j = 0; j < p.width; ++j) out[j] = bias ? bias[m * p.width + j] : 0;
        for (long k = 0; k < p.depth; ++k, b += p.b.row) {
            const double factor = a[row % p.rows * p.a.row + k * p.a.column];
            if (factor == 0) continue;
#pragma omp simd
            for (long j = 0; j < p.width; ++j) out[j] += factor * b[j];
        }
    }
}
