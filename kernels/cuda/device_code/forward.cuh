#pragma once

// The kernels that fold an input into states, merge states, and finish them.

#include "tenfold/kernels/cuda/device_code/loader.cuh"
#include "tenfold/kernels/cuda/device_code/states.cuh"

namespace tenfold::cuda {

// Two accumulators as one.
template <class A, class B>
struct Both {
  static constexpr bool kCanSkipNan = A::kCanSkipNan && B::kCanSkipNan;

  struct State {
    typename A::State a;
    typename B::State b;
  };

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& params) {
    return {A::Fold(tile, params), B::Fold(tile, params)};
  }
  template <class Tile>
  TENFOLD_OP static void Extend(State& s, const Tile& tile, const FoldParams& params) {
    cuda::Extend<A>(s.a, tile, params);
    cuda::Extend<B>(s.b, tile, params);
  }
  TENFOLD_OP static State Merge(const State& x, const State& y, const FoldParams& params) {
    return {A::Merge(x.a, y.a, params), B::Merge(x.b, y.b, params)};
  }
};

// Writes F's result, if `state` or a part of it is what F is made from.
template <class F, class State>
TENFOLD_OP void FinishIfOwn(const State& state, const Destination& to, int64_t result,
                            Faults* faults) {
  if constexpr (std::is_same_v<State, typename F::Source::State>) {
    if constexpr (requires { &F::Fails; }) {
      if (F::Fails(state, to.params)) faults->without_result = to.output + 1;
    }
    const auto value = F::Finish(state, to.params);
    bool fits = true;
    if constexpr (std::is_same_v<decltype(value), const Int>) {
      fits = to.is_unsigned ? StoreAt(static_cast<uint64_t>(value), to.first, to.dtype, result)
                            : StoreAt(value, to.first, to.dtype, result);
    } else if (to.dtype == DType::kFloat32) {
      reinterpret_cast<float*>(to.first)[result] = static_cast<float>(value);
    } else {
      fits = StoreAt(value, to.first, to.dtype, result);
    }
    if (!fits) faults->too_large = to.output + 1;
  } else if constexpr (requires { state.a; }) {
    FinishIfOwn<F>(state.a, to, result, faults);
    FinishIfOwn<F>(state.b, to, result, faults);
  }
}

template <class T, class State>
TENFOLD_OP void Deliver(const State& state, const Delivery& delivery, int64_t split, int64_t result,
                        int64_t results) {
  if (delivery.states != nullptr) {
    WriteState(state, delivery.states + split * kFields<State> * results + result, results);
  }
#pragma unroll 1
  for (int i = 0; i < delivery.count; ++i) {
    const Destination& to = delivery.results[i];
    VisitFormula(FormulasOf<T>(), to.formula, [&]<class F>(std::type_identity<F>) {
      FinishIfOwn<F>(state, to, result, delivery.faults);
    });
  }
}

template <class Source, class T, bool kWeighted>
__global__ void __launch_bounds__(kBlockThreads, 2)
    FoldKernel(const __grid_constant__ FoldArguments a) {
  const Geometry& g = a.geometry;
  Walk walk(g, a.first_block);
  typename Source::State state = {};
  bool fresh = true;
  do {
    auto tile = LoadTile<T, kWeighted>(g, a.sources, walk.TilePlace());
    if (Source::kCanSkipNan && a.params.skip_nan) tile.valid &= tile.Numbers();
    if (fresh) {
      state = Source::Fold(tile, a.params);
    } else {
      Extend<Source>(state, tile, a.params);
    }
    fresh = false;
  } while (walk.Next());
  MergeLanes<Source>(state, g.team, walk.seat(), a.params);
  if (walk.seat().active && walk.seat().lane == 0) {
    Deliver<T>(state, a.delivery, walk.split(), walk.result(), g.results);
  }
}

// Every lane has a part.
template <class Source, class T>
__global__ void __launch_bounds__(kBlockThreads, 2)
    MergeKernel(const __grid_constant__ MergeArguments a) {
  using State = typename Source::State;
  const Seat seat = SeatOf(a.team, a.first_block + blockIdx.x, a.results);
  State state = {};
  for (int64_t part = seat.lane; seat.active && part < a.part_count; part += a.team.lanes) {
    const auto next = ReadState<State>(a.parts + part * a.part_words + seat.result, a.results);
    state = part == seat.lane ? next : Source::Merge(state, next, a.params);
  }
  MergeLanes<Source>(state, a.team, seat, a.params);
  if (seat.active && seat.lane == 0) Deliver<T>(state, a.delivery, 0, seat.result, a.results);
}

template <class Source, class T>
AccumulatorKernels KernelsOf() {
  AccumulatorKernels kernels{kFields<typename Source::State>, FoldKernel<Source, T, false>, nullptr,
                             MergeKernel<Source, T>};
  if constexpr (kWeighs<Source>) kernels.weighted_fold = FoldKernel<Source, T, true>;
  return kernels;
}

template <class T, class... Formulas>
ForwardKernels KernelsOf(FormulaList<Formulas...> /*list*/) {
  ForwardKernels table;
  ((table[static_cast<size_t>(Formulas::Source::kId)] = KernelsOf<typename Formulas::Source, T>()),
   ...);
  return table;
}

}  // namespace tenfold::cuda
