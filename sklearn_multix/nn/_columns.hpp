// A highway step of shared mini-columns (eqs. 2 and 4), forward and backward, on a block of them
// that stays in the L1 cache. Each array holds D units for each of the block's `count` columns,
// but for those of the sample itself, which hold D or 2D in all.
#pragma once

#include "_matrices.hpp"

// The backward pass needs a gate, and whether its candidate was positive, which goes in its sign.
template <typename T>
struct Highway : Vectors<T> {
    using Base = Vectors<T>;
    using V = typename Base::V;
    struct Step {
        V after, signed_gate;
    };
    struct Gradients {
        V candidate, gate, carried;
    };

    static Step forward(V before, V candidate, V gate) {
        gate = Base::sigmoid(gate);
        return {before + gate * (Base::relu(candidate) - before), candidate > 0 ? gate : -gate};
    }

    static Gradients backward(V before, Step step, V d_after) {
        const V carried = d_after - d_after * Base::magnitude(step.signed_gate);
        return {d_after * Base::relu(step.signed_gate), carried * (step.after - before), carried};
    }
};

template <typename T>
class Columns : Matrices<T> {
    using Base = Matrices<T>;
    using Base::add, Base::LANES, Base::load, Base::multiply, Base::store;
    using V = typename Base::V;
    using Strips = typename Base::Strips;

  public:
    static constexpr long BLOCK = 48;
    long count = 0;
    typename Base::Ahead ahead;

    explicit Columns(long width)
        : D(width),
          z(2 * BLOCK * D),
          words(Base::room_for_words(BLOCK + D, BLOCK + 2 * D)),
          z_words(Base::room_for_words(2 * D, BLOCK)) {}

    // h = relu(start + shift) * keep
    void enter(const T* start, const T* shift, const T* keep, T* h) const {
        for (long k = 0; k < D; k += LANES) {
            const V own = load(shift + k), kept = load(keep + k);
            for (long at = k; at < count * D; at += D)
                store(h + at, Base::relu(load(start + at) + own) * kept);
        }
    }

    void enter_backward(const T* h, const T* keep, const T* d_h, T* d_start, T* d_shift) const {
        for (long k = 0; k < D; k += LANES) {
            const V kept = load(keep + k);
            V total{};
            for (long at = k; at < count * D; at += D) {
                const V d = load(h + at) > 0 ? load(d_h + at) * kept : V{};
                add(d_start + at, d);
                total += d;
            }
            add(d_shift + k, total);
        }
    }

    // `after` may be `h`. Adds `share` of each state in `h` to `mean`.
    void update(const T* h, Strips weight, const T* drive, T* after, T* gates, T* mean, T share) {
        multiply({h, D, 1}, weight, {drive, 0}, z, 2 * D, count, D, 2 * D, words, &ahead);
        for (long k = 0; k < D; k += LANES) {
            V total{};
            for (long at = k; at < count * D; at += D) {
                const T* pair = z + 2 * at - k;
                const V before = load(h + at);
                const auto step = Highway<T>::forward(before, load(pair), load(pair + D));
                store(after + at, step.after);
                store(gates + at, step.signed_gate);
                total += before;
            }
            add(mean + k, total * share);
        }
    }

    // Turns `d_h` from the gradient of `after` into that of `h`.
    void update_backward(const T* h, Strips transposed, const T* after, const T* gates,
                         const T* d_mean, T share, T* d_h, T* d_weight, T* d_drive) {
        for (long k = 0; k < D; k += LANES) {
            const V pooled = load(d_mean + k) * share;
            V to_candidate{}, to_gate{};
            for (long at = k; at < count * D; at += D) {
                const auto d = Highway<T>::backward(
                    load(h + at), {load(after + at), load(gates + at)}, load(d_h + at));
                store(z + 2 * at - k, d.candidate);
                store(z + 2 * at - k + D, d.gate);
                store(d_h + at, d.carried + pooled);
                to_candidate += d.candidate;
                to_gate += d.gate;
            }
            add(d_drive + k, to_candidate);
            add(d_drive + D + k, to_gate);
        }
        multiply({z, 2 * D, 1}, transposed, {d_h, D}, d_h, D, count, 2 * D, D, words, &ahead);
        const auto d_z = Base::in_words({z, 1, 2 * D}, 2 * D, count, z_words);
        multiply({h, 1, D}, {d_z.data, d_z.column, Base::STRIP}, {d_weight, 2 * D}, d_weight, 2 * D,
                 D, count, 2 * D, words, &ahead);
    }

    // logits = sum(h * keep * head)
    void read(const T* h, const T* head, const T* keep, T* logits) const {
        for (long i = 0; i < count; ++i) {
            V total{};
            for (long k = 0; k < D; k += LANES)
                total += load(h + i * D + k) * load(head + i * D + k) * load(keep + k);
            logits[i] = Base::sum(total);
        }
    }

    void read_backward(const T* h, const T* head, const T* keep, const T* d_logits, T* d_h,
                       T* d_head) const {
        for (long k = 0; k < D; k += LANES) {
            const V kept = load(keep + k);
            for (long i = 0; i < count; ++i) {
                const V d = d_logits[i] * kept;
                store(d_h + i * D + k, d * load(head + i * D + k));
                add(d_head + i * D + k, d * load(h + i * D + k));
            }
        }
    }

  private:
    const long D;
    const Buffer<T> z, words, z_words;
};
