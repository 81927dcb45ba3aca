// All the steps of a bundle with shared mini-columns and mean pooling; _stack.py has the formula.
// Samples do not meet, so a task takes a slice of one member's rows through every step, and what
// one step leaves is still in the cache for the next.
#pragma once

#include "_columns.hpp"

// M members, B rows, L columns of D units, H central units, S steps, and N layers, which is 1 or S.
// Each slice has its own share of the gradients, so results do not depend on the thread count.
struct Sizes {
    long M, B, L, D, H, S, N, slice_rows;
    long kept;  // S if there is to be a backward pass, or else 1, for steps that work in place
    long own_columns;  // whether `start` and `head` are (M, B, L, D)
};

// In the order of _stack.py's arguments.
template <typename T>
struct Arrays {
    const T *central, *start, *shift, *keep_in;  // (M, B, H), (M, L, D), (M, B, D), (M, B, D)
    const T *head, *keep_out;                    // (M, L, D), (M, B, D)
    const T *U, *U_bias, *V, *V_bias, *W;  // (M, N, ...): (H + D, 2H), 2H, (H, 2D), 2D, (D, 2D)
    T *inputs, *central_gates, *drives;    // (M, kept, B, ...): H + D, H, 2D
    T *states, *gates;                     // (M, up to S - 1, B, L, D); `gates` may be null
    T *top, *logits;                       // (M, B, H), (M, B, L)
    // The backward pass:
    const T *d_top, *d_logits;
    T *d_inputs, *d_z, *d_drives, *d_states;  // (M, B, H + D), (M, S, B, 2H or 2D), (M, B, L, D)
    T *d_start, *d_head, *d_shift, *d_W;      // all but `d_shift` have slices after the members
};

// One matrix of every member and layer, or its transpose, packed once for all the tasks.
template <typename T>
class PackedWeights : Matrices<T> {
    using Base = Matrices<T>;
    const T* const weights;
    const bool transposed;
    const long depth, width, size = Base::room_for_strips(depth, width);
    const Buffer<T> room;

  public:
    PackedWeights(const T* weights, long count, long rows, long columns, bool transposed)
        : weights(weights),
          transposed(transposed),
          depth(transposed ? columns : rows),
          width(transposed ? rows : columns),
          room(count * size) {}

    // One of `parts` ranges of strips, so that threads can share the work on a single matrix.
    void pack(long layer, long part, long parts) const {
        const long step = round_up(divide_up(width, parts), Base::STRIP), left = part * step;
        const long row = transposed ? 1 : width, column = transposed ? depth : 1;
        if (left < width)
            Base::pack({weights + layer * depth * width + left * column, row, column}, depth,
                       std::min(step, width - left),
                       room + layer * size + Base::room_for_strips(depth, left));
    }
    typename Base::Strips operator[](long layer) const {
        return Base::strips_at(room + layer * size, depth);
    }
};

template <typename T>
class Stack : Matrices<T>, Sizes {
    using Base = Matrices<T>;
    using Base::LANES, Base::load, Base::multiply, Base::store;
    static constexpr long BLOCK = Columns<T>::BLOCK;

    const Arrays<T>& a;
    const PackedWeights<T>&U, &V, &W, &W_transposed;
    const long C = H + D;  // a central state, and beside it the mean of the mini-columns
    Columns<T> columns{D};
    const Buffer<T> entered{BLOCK * D}, updated{BLOCK * D}, gated{BLOCK * D}, d_block{BLOCK * D};
    const Buffer<T> unused{D}, z{slice_rows * 2 * H},
        words{Base::room_for_words(slice_rows, 2 * C)};
    long task, member, first, rows;

  public:
    Stack(const Sizes& sizes, const Arrays<T>& arrays, const PackedWeights<T>* weights)
        : Sizes(sizes),
          a(arrays),
          U(weights[0]),
          V(weights[1]),
          W(weights[2]),
          W_transposed(weights[3]) {
        std::fill_n(&unused[0], D, T(0));
    }

    void run(long index) {
        const long slices = divide_up(B, slice_rows);
        task = index, member = task / slices, first = task % slices * slice_rows;
        rows = std::min(slice_rows, B - first);
        a.d_top ? backward() : forward();
    }

  private:
    // Where the slice's rows start: in an array of the batch, and in one that has steps too.
    long in_batch() const { return member * B + first; }
    long in_step(long step) const { return (member * kept + step % kept) * B + first; }
    long layer(long step) const { return member * N + step % N; }

    void forward() {
        for (long i = 0; i < rows; ++i)
            std::copy_n(a.central + (in_batch() + i) * H, H, a.inputs + (in_step(0) + i) * C);
        for (long step = 0; step < S; ++step) {
            T *const inputs = a.inputs + in_step(step) * C, *const drives =
                                                                a.drives + in_step(step) * 2 * D;
            multiply({inputs, C, 1}, V[layer(step)], {a.V_bias + layer(step) * 2 * D, 0}, drives,
                     2 * D, rows, H, 2 * D, words);
            for (long i = 0; i < rows; ++i)
                columns_forward(step, i, drives + i * 2 * D, inputs + i * C + H);
            multiply({inputs, C, 1}, U[layer(step)], {a.U_bias + layer(step) * 2 * H, 0}, z, 2 * H,
                     rows, C, 2 * H, words);
            for (long i = 0; i < rows; ++i) {
                T *const after = central_after(step, i), *const gates = a.central_gates +
                                                                        (in_step(step) + i) * H;
                for (long k = 0; k < H; k += LANES) {
                    const T* pair = z + i * 2 * H + k;
                    const auto next =
                        Highway<T>::forward(load(inputs + i * C + k), load(pair), load(pair + H));
                    store(after + k, next.after);
                    store(gates + k, next.signed_gate);
                }
            }
        }
    }

    // The gradients of U and V are left to one product over all steps and rows, from d_z and
    // d_drives.
    void backward() {
        T* const d_inputs = a.d_inputs + in_batch() * C;
        for (long i = 0; i < rows; ++i)
            std::copy_n(a.d_top + (in_batch() + i) * H, H, d_inputs + i * C);
        std::fill_n(a.d_shift + in_batch() * D, rows * D, T(0));
        std::fill_n(a.d_W + task * N * 2 * D * D, N * 2 * D * D, T(0));
        for (T* sums : {a.d_start, a.d_head})
            std::fill_n(sums + owner(task, 0) * L * D, (own_columns ? rows : 1) * L * D, T(0));
        for (long step = S - 1; step >= 0; --step) {
            T *const d_z = a.d_z + in_step(step) * 2 * H, *const d_drives =
                                                              a.d_drives + in_step(step) * 2 * D;
            for (long i = 0; i < rows; ++i) {
                const T *before = a.inputs + (in_step(step) + i) * C,
                        *after = central_after(step, i);
                const T* gates = a.central_gates + (in_step(step) + i) * H;
                for (long k = 0; k < H; k += LANES) {
                    const auto d =
                        Highway<T>::backward(load(before + k), {load(after + k), load(gates + k)},
                                             load(d_inputs + i * C + k));
                    store(d_z + i * 2 * H + k, d.candidate);
                    store(d_z + i * 2 * H + H + k, d.gate);
                    store(d_inputs + i * C + k, d.carried);
                }
                std::fill_n(d_inputs + i * C + H, D, T(0));
            }
            multiply({d_z, 2 * H, 1}, U[layer(step)], {d_inputs, C}, d_inputs, C, rows, 2 * H, C,
                     words);
            std::fill_n(d_drives, rows * 2 * D, T(0));
            for (long i = 0; i < rows; ++i)
                columns_backward(step, i, d_inputs + i * C + H, d_drives + i * 2 * D);
            multiply({d_drives, 2 * D, 1}, V[layer(step)], {d_inputs, C}, d_inputs, C, rows, 2 * D,
                     H, words);
        }
    }

    T* central_after(long step, long i) const {
        return step == S - 1 ? a.top + (in_batch() + i) * H
                             : a.inputs + (in_step(step + 1) + i) * C;
    }

    // Whose starts and heads a row uses, or adds its gradients to.
    long owner(long shared, long i) const { return own_columns ? in_batch() + i : shared; }

    // Where a step leaves a row's columns. The two ends of the stack never leave the cache.
    long cell(long step, long i, long from) const {
        const long depth = std::max(1L, kept - 1);
        return (((member * depth + step % depth) * B + first + i) * L + from) * D;
    }

    // Starts on a block, and returns its states before the step.
    const T* begin(long step, long i, long from) {
        columns.count = std::min(BLOCK, L - from);
        auto& ahead = columns.ahead;
        ahead.count = ahead.done = 0, ahead.size = BLOCK * D;
        // The last to be added is the first to be fetched, so it is the least likely to be in a
        // cache.
        const long next = from + columns.count;
        const bool back = a.d_top, has_after = step < S - 1 && (a.gates || !back);
        if (back && S > 1) ahead.add(a.d_states + ((in_batch() + i) * L + next) * D);
        if (back && has_after) ahead.add(a.states + cell(step, i, next));
        if (step > 0) ahead.add(a.states + cell(step - 1, i, next));
        if (!back && has_after) ahead.add(a.states + cell(step, i, next));
        if (has_after && a.gates) ahead.add(a.gates + cell(step, i, next));
        if (step > 0) return a.states + cell(step - 1, i, from);
        const long row = in_batch() + i;
        columns.enter(a.start + (owner(member, i) * L + from) * D, a.shift + row * D,
                      a.keep_in + row * D, entered);
        return entered;
    }

    void columns_forward(long step, long i, const T* drive, T* mean) {
        const long row = in_batch() + i;
        const bool is_last = step == S - 1;
        std::fill_n(mean, D, T(0));
        for (long from = 0; from < L; from += BLOCK) {
            const T* h = begin(step, i, from);
            T* const after = is_last ? updated : a.states + cell(step, i, from);
            T* const gates = is_last || !a.gates ? gated : a.gates + cell(step, i, from);
            columns.update(h, W[layer(step)], drive, after, gates, mean, T(1) / L);
            if (is_last)
                columns.read(after, a.head + (owner(member, i) * L + from) * D,
                             a.keep_out + row * D, a.logits + row * L + from);
        }
    }

    void columns_backward(long step, long i, const T* d_mean, T* d_drive) {
        const long row = in_batch() + i;
        const bool is_last = step == S - 1, repeats = is_last || !a.gates;
        for (long from = 0; from < L; from += BLOCK) {
            const T* h = begin(step, i, from);
            T* const after = repeats ? updated : a.states + cell(step, i, from);
            T* const gates = repeats ? gated : a.gates + cell(step, i, from);
            T* const d_h = S == 1 ? d_block : a.d_states + (row * L + from) * D;
            const long shares = (owner(task, i) * L + from) * D;
            if (repeats)
                columns.update(h, W[layer(step)], a.drives + (in_step(step) + i) * 2 * D, after,
                               gates, unused, 0);
            if (is_last)
                columns.read_backward(after, a.head + (owner(member, i) * L + from) * D,
                                      a.keep_out + row * D, a.d_logits + row * L + from, d_h,
                                      a.d_head + shares);
            columns.update_backward(h, W_transposed[layer(step)], after, gates, d_mean, T(1) / L,
                                    d_h, a.d_W + (task * N + step % N) * 2 * D * D, d_drive);
            if (step == 0)
                columns.enter_backward(h, a.keep_in + row * D, d_h, a.d_start + shares,
                                       a.d_shift + row * D);
        }
    }
};

template <typename T>
void run_stack(const Sizes& n, const void* addresses, int threads) {
    Arrays<T> a;
    std::memcpy(&a, addresses, sizeof a);
    const bool backward = a.d_top;
    const long layers = n.M * n.N, tasks = n.M * divide_up(n.B, n.slice_rows);
    const PackedWeights<T> weights[] = {{a.U, layers, n.H + n.D, 2 * n.H, backward},
                                        {a.V, layers, n.H, 2 * n.D, backward},
                                        {a.W, layers, n.D, 2 * n.D, false},
                                        {a.W, layers, n.D, 2 * n.D, true}};
#pragma omp parallel num_threads(threads)
    {
        [[maybe_unused]] const FlushDenormals flush;
#pragma omp for schedule(static)
        for (long part = 0; part < layers * threads; ++part)
            for (const auto& weight : weights) weight.pack(part / threads, part % threads, threads);
        Stack<T> stack(n, a, weights);
#pragma omp for schedule(dynamic) nowait
        for (long task = 0; task < tasks; ++task) stack.run(task);
    }
}
