// Vector arithmetic at the widest width that the compiler's flags allow.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__SSE__)
#include <xmmintrin.h>
#endif

#if defined(__AVX512F__)
constexpr int VECTOR_BYTES = 64;
#elif defined(__AVX2__)
constexpr int VECTOR_BYTES = 32;
#else
constexpr int VECTOR_BYTES = 16;
#endif

// This build rounds the factors of each product to bfloat16. All else stays in single precision.
#if defined(ROUND_FACTORS)
constexpr bool BFLOAT16 = true;
#else
constexpr bool BFLOAT16 = false;
#endif

constexpr long divide_up(long n, long step) { return (n + step - 1) / step; }
constexpr long round_up(long n, long step) { return divide_up(n, step) * step; }

// Saturated gates breed denormals late in training, and many processors crawl on them.
struct FlushDenormals {
#if defined(__SSE__)
    const unsigned saved = _mm_getcsr();
    FlushDenormals() { _mm_setcsr(saved | 0x8040); }
    ~FlushDenormals() { _mm_setcsr(saved); }
#endif
};

template <typename T>
class Buffer {
    T* const data;

  public:
    explicit Buffer(long size)
        : data(static_cast<T*>(operator new(size * sizeof(T), std::align_val_t(64)))) {}
    Buffer(const Buffer&) = delete;
    ~Buffer() { operator delete(data, std::align_val_t(64)); }
    operator T*() const { return data; }
};

template <typename T>
struct Vectors {
    static constexpr bool SINGLE = sizeof(T) == 4;
    static constexpr long LANES = VECTOR_BYTES / sizeof(T);
    using Integer = std::conditional_t<SINGLE, int32_t, int64_t>;
    typedef T V __attribute__((vector_size(VECTOR_BYTES)));
    typedef Integer Bits __attribute__((vector_size(VECTOR_BYTES)));
    typedef T Unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T))));

    static V load(const T* from) { return *reinterpret_cast<const Unaligned*>(from); }
    static void store(T* to, V v) { *reinterpret_cast<Unaligned*>(to) = v; }
    static void add(T* to, V v) { store(to, load(to) + v); }
    static V relu(V v) { return v < 0 ? V{} : v; }  // this way round, NaN stays NaN
    static V magnitude(V v) { return (V)((Bits)v & ~(Bits)(-V{})); }

    // At most `count` values, and zeros after them.
    static V load(const T* from, long count) {
        if (count >= LANES) return load(from);
        V v{};
#if defined(__AVX512F__)
        if (count > 0) v = (V)_mm512_maskz_loadu_epi32((1 << count * sizeof(T) / 4) - 1, from);
#else
        if (count > 0) std::memcpy(&v, from, count * sizeof(T));
#endif
        return v;
    }

    static T sum(V v) {
        T total = 0;
#pragma omp simd reduction(+ : total)
        for (int lane = 0; lane < LANES; ++lane) total += v[lane];
        return total;
    }

    // exp(-x) = 2^n exp(r) with |r| <= ln(2)/2, and a Taylor series for exp(r).
    static V sigmoid(V x) {
        constexpr int MANTISSA = SINGLE ? 23 : 52, DEGREE = BFLOAT16 ? 3 : SINGLE ? 6 : 12;
        constexpr T ROUNDER = T(1.5) * T(int64_t(1) << MANTISSA);
        const V limit = V{} + T(60);
        x = x > limit ? limit : x;
        x = x < -limit ? -limit : x;
        const V rounded = ROUNDER - x * T(1.4426950408889634);  // n is in the lowest bits
        const V r = (ROUNDER - rounded) * T(0.6931471805599453) - x;
        double coefficient = 1;
#pragma GCC unroll 12
        for (int k = 2; k <= DEGREE; ++k) coefficient /= k;
        V series = V{} + T(coefficient);
#pragma GCC unroll 12
        for (int k = DEGREE; k > 0; --k) series = series * r + T(coefficient *= k);
        const V scale = (V)(((Bits)rounded << MANTISSA) + (Bits)(V{} + T(1)));
        return 1 / (1 + series * scale);
    }

    // Dealing the two halves of a square together, log2(LANES) times, transposes it.
    static void transpose(V (&square)[LANES]) {
#pragma GCC unroll 4
        for (int round = 1; round < LANES; round *= 2) {
            V dealt[LANES];
#pragma GCC unroll 16
            for (int i = 0; i < LANES; i += 2) {
                const V a = square[i / 2], b = square[(i + LANES) / 2];
                dealt[i] = interleave<0>(a, b, std::make_index_sequence<LANES>());
                dealt[i + 1] = interleave<LANES / 2>(a, b, std::make_index_sequence<LANES>());
            }
#pragma GCC unroll 16
            for (int i = 0; i < LANES; ++i) square[i] = dealt[i];
        }
    }

  private:
    template <int FROM, size_t... LANE>
    static V interleave(V a, V b, std::index_sequence<LANE...>) {
#if defined(__clang__)
        return __builtin_shufflevector(a, b, (FROM + LANE / 2 + LANE % 2 * LANES)...);
#else
        return __builtin_shuffle(a, b, Bits{Integer(FROM + LANE / 2 + LANE % 2 * LANES)...});
#endif
    }
};
