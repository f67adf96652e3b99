#pragma once

#include "engine/cuda/kernels/functions.cuh"
#include "engine/cuda/kernels/reduce.h"

namespace sampan::cuda {

// A rule has a `State`, makes one from each term, combines them, and finishes the last.

template <class In, class Out>
struct Sum {
  using State = Compute<Out>;

  static State identity() { return 0; }
  static State of(In term, Index) { return convert<State>(term); }
  static State combine(State a, State b) { return typename Functions<State>::Number(a) + b; }
  static Out finish(State sum, Index divisor) {
    return convert<Out>(kIsFloat<State> ? sum / static_cast<State>(divisor) : sum);
  }
};

template <class In, bool IsLargest>
struct Extreme {
  using State = Compute<In>;

  static State identity() {
    if constexpr (kIsFloat<State>) {
      return IsLargest ? -infinity<State>() : infinity<State>();
    } else {
      return IsLargest ? kLowest<State> : kHighest<State>;
    }
  }
  static State of(In term, Index) { return convert<State>(term); }
  static State combine(State a, State b) {
    return IsLargest ? Functions<State>::larger(a, b) : Functions<State>::smaller(a, b);
  }
  static In finish(State extreme, Index) { return convert<In>(extreme); }
};

/// The first position of the extreme, which is NaN if there is one.
template <class In, bool IsLargest>
struct Position {
  struct State {
    Compute<In> value;
    Index position;
  };

  static State identity() { return {Extreme<In, IsLargest>::identity(), kHighest<Index>}; }
  static State of(In term, Index position) { return {convert<Compute<In>>(term), position}; }
  static bool beats(Compute<In> a, Compute<In> b) {
    return (IsLargest ? a > b : a < b) || (a != a && b == b);
  }
  static State combine(State a, State b) {
    return beats(a.value, b.value) || (!beats(b.value, a.value) && a.position < b.position) ? a : b;
  }
  static Index finish(State best, Index) { return best.position; }
};

/// The states of a column's results.
template <class Rule, int Width>
struct Column {
  using States = Vector<typename Rule::State, Width>;

  static States identity() {
    States states;
#pragma unroll
    for (int i = 0; i < Width; ++i) states[i] = Rule::identity();
    return states;
  }

  static void add(States& states, const States& more) {
#pragma unroll
    for (int i = 0; i < Width; ++i) states[i] = Rule::combine(states[i], more[i]);
  }

  /// Leaves the total in lane zero, whose threads are `step` before those of lane one.
  static void gather(States& states, unsigned lane, unsigned lanes, unsigned step) {
    __shared__ States of_threads[ReduceParameters::kThreads];
    for (unsigned half = lanes / 2; half > 0; half /= 2) {
      if (lane >= half && lane < 2 * half) of_threads[threadIdx.x] = states;
      __syncthreads();
      if (lane < half) add(states, of_threads[threadIdx.x + half * step]);
    }
  }
};

/// The terms `first`, `first + step` and so on of the column that starts at `start`. A term is
/// `Width` neighbours, which make `Results` results: as many, or one.
template <class Rule, class In, int Width, int Results, bool Masks>
auto reduce_terms(const ReduceParameters& parameters, Index start, Index first, Index step) {
  using States = Column<Rule, Results>;
  constexpr int kBatch = Width == 1 ? 8 : 4;
  const Index count = parameters.terms.count;
  auto total = States::identity();
  for (; first < count; first += kBatch * step) {
    Index offsets[kBatch];
    Vector<In, Width> terms[kBatch];
    [[maybe_unused]] Vector<In, Width> activated[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i * step >= count) break;
      offsets[i] = start + parameters.terms.at(first + i * step).of[0];
      terms[i] = load<Width>(static_cast<const In*>(parameters.input) + offsets[i]);
      if constexpr (Masks) {
        activated[i] = load<Width>(static_cast<const In*>(parameters.activated) + offsets[i]);
      }
    }
    // A batch is totalled by itself, which shortens the chain of roundings.
    auto batch = States::identity();
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i * step >= count) break;
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        if constexpr (Masks) {
          if (!(convert<Compute<In>>(activated[i][j]) > 0)) terms[i][j] = In{};
        }
        batch[j % Results] =
            Rule::combine(batch[j % Results], Rule::of(terms[i][j], first + i * step));
      }
      if constexpr (Masks) store(static_cast<In*>(parameters.masked) + offsets[i], terms[i]);
    }
    States::add(total, batch);
  }
  return total;
}

template <class Rule, class In, int Width, int Results, bool Masks>
void reduce(const ReduceParameters& parameters) {
  using States = Column<Rule, Results>;
  const unsigned lanes = parameters.lanes;
  const unsigned columns = parameters.columns;
  const unsigned step = parameters.lanes_are_inner ? 1 : columns;
  const unsigned lane = threadIdx.x / step & (lanes - 1);
  const unsigned own = parameters.lanes_are_inner ? threadIdx.x / lanes : threadIdx.x - lane * step;
  const Index column = static_cast<Index>(blockIdx.x) * columns + own;
  const bool is_inside = column < parameters.kept.count;
  const auto offsets = parameters.kept.at(is_inside ? column : 0);

  auto states = States::identity();
  if (is_inside) {
    states = reduce_terms<Rule, In, Width, Results, Masks>(
        parameters, offsets.of[0], blockIdx.y * lanes + lane, gridDim.y * lanes);
  }
  States::gather(states, lane, lanes, step);

  if (gridDim.y > 1) {
    auto* partials = static_cast<typename States::States*>(parameters.partials) +
                     static_cast<Index>(blockIdx.x) * gridDim.y * columns + own;
    if (lane == 0) partials[blockIdx.y * columns] = states;
    if (!is_last_block(parameters.counters + blockIdx.x, gridDim.y)) return;
    states = States::identity();
#pragma unroll 4
    for (unsigned block = lane; block < gridDim.y; block += lanes) {
      const auto partial = partials[block * columns];
      States::add(states, partial);
    }
    States::gather(states, lane, lanes, step);
  }

  if (lane != 0 || !is_inside) return;
  auto* output = static_cast<decltype(Rule::finish(states[0], 1))*>(parameters.output);
#pragma unroll
  for (int i = 0; i < Results; ++i) {
    output[offsets.of[1] + i * parameters.output_step] =
        Rule::finish(states[i], parameters.divisor);
  }
}

}  // namespace sampan::cuda
