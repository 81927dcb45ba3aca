// Products of matrices that fit in the cache.
// Factors are read in words. A word is one number, or two bfloat16 that are neighbours in depth.
#pragma once

#include "_vectors.hpp"

template <typename T>
struct Matrices : Vectors<T> {
    using Base = Vectors<T>;
    using Base::LANES, Base::load, Base::store;
    using V = typename Base::V;
    static constexpr long STRIP = 2 * LANES, PER_WORD = BFLOAT16 ? 2 : 1;

    // One of the strides is 1, so a transpose costs nothing.
    struct Strided {
        const T* data;
        long row, column;
    };

    // A right factor: rows of STRIP words, `row` apart, in strips that are `strip` apart.
    struct Strips {
        const T* data;
        long row, strip;
    };

    // What a result starts from. With `row` 0, that is the same vector for every row.
    struct Start {
        const T* data;
        long row;
    };

    // Arrays that will soon be needed. Products fetch them line by line, as a burst would stall.
    struct Ahead {
        static constexpr long LINE = 64 / sizeof(T);
        const T* arrays[4];
        long count = 0, size = 0, done = 0;

        void add(const T* array) { arrays[count++] = array; }
        const T* next(long lines, const T* otherwise) {
            if (done >= size && count) --count, done = 0;
            if (!count) return otherwise;
            return arrays[count - 1] + std::exchange(done, done + lines * LINE);
        }
    };

    static long words(long depth) { return divide_up(depth, PER_WORD); }
    static long room_for_words(long rows, long depth) {
        return BFLOAT16 ? round_up(rows, LANES) * round_up(words(depth), LANES) : 0;
    }
    static long room_for_strips(long depth, long width) {
        return round_up(words(depth), LANES) * round_up(width, STRIP);
    }
    static Strips strips_at(const T* data, long depth) {
        return {data, STRIP, room_for_strips(depth, STRIP)};
    }

#if defined(ROUND_FACTORS)
    // a[rows, depth] in words, which run in the direction that its numbers do.
    static Strided in_words(Strided a, long rows, long depth, T* room) {
        const auto both = [](V low, V high) { return (__m512i)_mm512_cvtne2ps_pbh(high, low); };
        if (a.column == 1) {
            // Rows with nothing between them convert as one.
            const bool joined = a.row == depth && depth % 2 == 0;
            const long stride = joined ? depth / 2 : round_up(words(depth), LANES);
            const long size = joined ? rows * depth : depth;
            for (long i = 0; i < (joined ? 1 : rows); ++i) {
                const T* from = a.data + i * a.row;
                T* to = room + i * stride;
                long left = size;
                for (; left >= STRIP; left -= STRIP, from += STRIP, to += LANES)
                    store(to, (V)both(load(from), load(from + LANES)));
                if (left) store(to, (V)both(load(from, left), load(from + LANES, left - LANES)));
            }
            return {room, stride, 1};
        }
        const long stride = round_up(rows, LANES);
        const typename Base::Bits lanes{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        const auto pairs = [&](V even, V odd) {
            return (V)_mm512_permutexvar_epi16((__m512i)(lanes | (lanes + 16) << 16),
                                               both(even, odd));
        };
        for (long k = 0; k < depth; k += 2) {
            const T *even = a.data + k * a.column, *odd = even + a.column;
            T* const to = room + k / 2 * stride;
            const long n_odd = k + 1 < depth ? rows : 0;
            long i = 0;
            for (; i + LANES <= n_odd; i += LANES)
                store(to + i, pairs(load(even + i), load(odd + i)));
            for (; i < rows; i += LANES)
                store(to + i, pairs(load(even + i, rows - i), load(odd + i, n_odd - i)));
        }
        return {room, 1, stride};
    }

    static V add_product(V total, T a, V b) {
        return _mm512_dpbf16_ps(total, (__m512bh)b, (__m512bh)_mm512_set1_ps(a));
    }
#else
    static Strided in_words(Strided a, long, long, T*) { return a; }
    static V add_product(V total, T a, V b) { return total + a * b; }
#endif

    // Copies b[depth, width] into the order in which `multiply` reads it, padded with zeros.
    __attribute__((noinline)) static Strips pack(Strided b, long depth, long width, T* room) {
        const Strips packed = strips_at(room, depth);
        constexpr long DEEP = LANES * PER_WORD;
        alignas(64) T converted[LANES * LANES];
        const auto square = [&](long k, long j) {
            const long wide = std::min(LANES, width - j), deep = std::min(DEEP, depth - k);
            const Strided part = in_words({b.data + k * b.row + j * b.column, b.column, b.row},
                                          wide, deep, converted);
            T* to = room + j / STRIP * packed.strip + k / PER_WORD * STRIP + j % STRIP;
            if (part.column != 1) {
                for (long i = 0; i < words(deep); ++i)
                    store(to + i * STRIP, load(part.data + i * part.column, wide));
                return;
            }
            V lines[LANES] = {};
            for (long i = 0; i < wide; ++i) lines[i] = load(part.data + i * part.row, words(deep));
            Base::transpose(lines);
            for (long i = 0; i < LANES; ++i) store(to + i * STRIP, lines[i]);
        };
        // The squares are read in the order in which they lie in memory.
        const bool by_rows = b.row != 1;
        const long down = divide_up(depth, DEEP), across = divide_up(width, LANES);
        for (long outer = 0; outer < (by_rows ? down : across); ++outer)
            for (long inner = 0; inner < (by_rows ? across : down); ++inner)
                square((by_rows ? outer : inner) * DEEP, (by_rows ? inner : outer) * LANES);
        return packed;
    }

    // out[rows, width] = start + a[rows, depth] b[depth, width], for a width of whole vectors.
    // `room` is for the words of a.
    __attribute__((noinline)) static void multiply(Strided a, Strips b, Start start, T* out,
                                                   long out_row, long rows, long depth, long width,
                                                   T* room, Ahead* ahead = nullptr) {
        a = in_words(a, rows, depth, room);
        for (long at = 0; at < width; at += STRIP, b.data += b.strip) {
            const Tiles tiles{
                a, b, {start.data + at, start.row}, out + at, out_row, words(depth), ahead};
            if (at + STRIP <= width) tiles.template fill<VECTOR_BYTES == 64 ? 8 : 6, 2>(0, rows);
            else tiles.template fill<8, 1>(0, rows);
        }
    }

  private:
    struct Tiles {
        Strided a;
        Strips b;
        Start start;
        T* out;
        long out_row, depth;
        Ahead* ahead;

        // ROWS x COUNT vectors of the result at a time, held in registers.
        template <int ROWS, int COUNT>
        void fill(long top, long rows) const {
            // Two tiles of four keep the multipliers busier than one of six and one of two.
            for (; rows - top >= ROWS && !(ROWS == 6 && rows - top == 8); top += ROWS) {
                // With nothing else to fetch, a share of the next strip.
                const T* soon = b.data + b.strip + (top / ROWS & 1) * b.strip / 2;
                if (ahead) soon = ahead->next(depth, b.data);
                V total[ROWS][COUNT];
#pragma GCC unroll 8
                for (int r = 0; r < ROWS; ++r)
                    for (int c = 0; c < COUNT; ++c)
                        total[r][c] = load(start.data + (top + r) * start.row + c * LANES);
                const T *left = a.data + top * a.row, *right = b.data;
                long k = depth;
                do {
#pragma GCC unroll 8
                    for (int r = 0; r < ROWS; ++r)
                        for (int c = 0; c < COUNT; ++c)
                            total[r][c] =
                                add_product(total[r][c], left[r * a.row], load(right + c * LANES));
                    __builtin_prefetch(soon, 0, 2);
                    left += a.column, right += b.row, soon += Ahead::LINE;
                } while (--k);
#pragma GCC unroll 8
                for (int r = 0; r < ROWS; ++r)
                    for (int c = 0; c < COUNT; ++c)
                        store(out + (top + r) * out_row + c * LANES, total[r][c]);
            }
            if constexpr (ROWS > 1)
                if (top < rows) fill<ROWS == 6 ? 4 : ROWS / 2, COUNT>(top, rows);
        }
    };
};
