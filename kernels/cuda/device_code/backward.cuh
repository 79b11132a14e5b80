#pragma once

// The kernel that writes a gradient: all its terms, from one read of the input.

#include "tenfold/kernels/cuda/device_code/loader.cuh"
#include "tenfold/kernels/cuda/device_code/states.cuh"

namespace tenfold::cuda {

template <class Source, bool kRecomputes, class Tile>
TENFOLD_OP typename Source::State StateFor(const GradientTerm& term, const Tile& tile,
                                           const Walk& walk) {
  if (!term.needs_state) return {};
  const Geometry& g = tile.geometry;
  if constexpr (kRecomputes) {
    auto state = Source::Fold(tile, term.params);
    MergeLanes<Source>(state, g.team, walk.seat(), term.params);
    return StateOfFirstLane(state, g.team, walk.seat());
  } else {
    return ReadState<typename Source::State>(term.states + walk.result(), g.results);
  }
}

TENFOLD_OP Real IncomingOf(const GradientTerm& term, int64_t result) {
  if (term.incoming == nullptr) return 1;
  if (term.incoming_dtype == DType::kFloat32) return ElementAt<float>(term.incoming, result);
  return RealAt(term.incoming, term.incoming_dtype, result);
}

// With weights or a fold, half of a multiprocessor's registers would not be enough. From sm_100 on
// they never are.
#if __CUDA_ARCH__ >= 1000
inline constexpr int kPlainBackwardBlocks = 1;
#else
inline constexpr int kPlainBackwardBlocks = 2;
#endif

template <class T, bool kWeighted, bool kRecomputes>
__global__ void __launch_bounds__(kBlockThreads,
                                  kWeighted || kRecomputes ? 1 : kPlainBackwardBlocks)
    BackwardKernel(const __grid_constant__ BackwardArguments a) {
  Walk walk(a.geometry, a.first_block);
  do {
    const Place place = walk.TilePlace();
    auto tile = LoadTile<T, kWeighted>(a.geometry, a.sources, place, a.reads_elements);
    const unsigned unmasked = tile.valid;
    T sums[kTileLength<T>] = {};
#pragma unroll 1
    for (int i = 0; i < a.term_count; ++i) {
      const GradientTerm& term = a.terms[i];
      const Real incoming = IncomingOf(term, walk.result());
      tile.valid = term.params.skip_nan ? unmasked & tile.Numbers() : unmasked;
      VisitFormula(FormulasOf<T>(), term.formula, [&]<class F>(std::type_identity<F>) {
        using Source = typename F::Source;
        if constexpr (requires { typename F::Slope; } && (!kWeighted || kWeighs<Source>)) {
          const auto state = StateFor<Source, kRecomputes>(term, tile, walk);
          const auto gradient =
              F::Gradient(tile, F::Prepare(state, incoming, term.params), term.params);
          tile.ForEach(
              [&](int k, const auto& e) { sums[k] += e.Keep(static_cast<T>(gradient(e)), T(0)); });
        }
      });
    }
    if (a.sources.abs) {
      tile.ForEach([&](int k, const auto& /*e*/) {
        sums[k] = Has(tile.zero, k) ? 0 : NegateIf(Has(tile.negative, k), sums[k]);
      });
    }
    const Strip to(a.geometry, a.gradient, place, kGradient);
    if (!to.WriteIf<float>(tile.present, sums) && !to.WriteIf<double>(tile.present, sums) &&
        !to.WriteIf<BFloat16>(tile.present, sums)) {
      to.WriteIf<Float16>(tile.present, sums);
    }
  } while (!kRecomputes && walk.Next());
}

template <class T>
Kernel<BackwardArguments> ChooseBackward(bool weighted, bool recomputes) {
  if (weighted) return recomputes ? BackwardKernel<T, true, true> : BackwardKernel<T, true, false>;
  return recomputes ? BackwardKernel<T, false, true> : BackwardKernel<T, false, false>;
}

}  // namespace tenfold::cuda
