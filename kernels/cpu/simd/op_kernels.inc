// Wraps the accumulators and formulas of kernels/ops into the loops that OpKernels lists.
// Included once per SIMD target, by one source file per element type so that they build in
// parallel.

#include <algorithm>
#include <limits>
#include <type_traits>
#include <utility>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "tenfold/kernels/cpu/kernel_table.h"
#include "tenfold/kernels/cpu/simd/prefetch.h"

#define TENFOLD_OP HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::HWY_NAMESPACE {
namespace {

#include "tenfold/kernels/cpu/simd/lanes.inc"

#include "tenfold/kernels/ops/ops.inc"

#include "tenfold/kernels/cpu/simd/tile.inc"

template <class Source>
HWY_FLATTEN void MergeKernel(const std::byte* a, const std::byte* b, int64_t groups,
                             const FoldParams& params, std::byte* out) {
  using State = typename Source::State;
  for (int64_t g = 0; g < groups; ++g) {
    reinterpret_cast<State*>(out)[g] = Source::Merge(reinterpret_cast<const State*>(a)[g],
                                                     reinterpret_cast<const State*>(b)[g], params);
  }
}

// The parameters come by value, so that stores to the states cannot change them.
template <class Source, class T, Validity kValidity>
HWY_NOINLINE HWY_FLATTEN void FoldGroups(const Panel panel, const FoldParams params, bool merge,
                                         typename Source::State* states) {
  for (int64_t g = 0; g < panel.groups; ++g) {
    const auto state = Source::Fold(Tile<T, kValidity>(panel, g, params.skip_nan), params);
    states[g] = merge ? Source::Merge(states[g], state, params) : state;
  }
}

template <class Source, class T>
void FoldKernel(const Panel& panel, const FoldParams& params, bool merge, std::byte* bytes) {
  auto* states = reinterpret_cast<typename Source::State*>(bytes);
  if (panel.weights != nullptr) {
    return FoldGroups<Source, T, Validity::kWeighted>(panel, params, merge, states);
  }
  if constexpr (Source::kCanSkipNan) {
    if (params.skip_nan)
      return FoldGroups<Source, T, Validity::kNotNan>(panel, params, merge, states);
  }
  FoldGroups<Source, T, Validity::kAll>(panel, params, merge, states);
}

template <class F>
using StateOf = typename F::Source::State;
template <class F>
using ResultOf = decltype(F::Finish(std::declval<StateOf<F>>(), Params()));

template <class F>
HWY_FLATTEN bool FinishKernel(const std::byte* bytes, int64_t count, const Params& given,
                              std::byte* out) {
  const Params params = given;
  const auto* states = reinterpret_cast<const StateOf<F>*>(bytes);
  for (int64_t g = 0; g * kLanes < count; ++g) {
    reinterpret_cast<ResultOf<F>*>(out)[g] = F::Finish(states[g], params);
    if constexpr (requires { &F::Fails; }) {
      const auto wanted = LaneNumbers<double>() < Real(count - g * kLanes);
      if (Any(AsRealMask(F::Fails(states[g], params)) & wanted)) return false;
    }
  }
  return true;
}

template <class F>
HWY_FLATTEN void PrepareKernel(const std::byte* states, const std::byte* incoming, int64_t groups,
                               const Params& given, std::byte* slopes) {
  const Params params = given;
  for (int64_t g = 0; g < groups; ++g) {
    reinterpret_cast<typename F::Slope*>(slopes)[g] =
        F::Prepare(reinterpret_cast<const StateOf<F>*>(states)[g],
                   Load(reinterpret_cast<const double*>(incoming) + g * kLanes), params);
  }
}

template <class F, class T, Validity kValidity>
HWY_NOINLINE HWY_FLATTEN void GradientGroups(const Panel panel, const typename F::Slope* slopes,
                                             const Params params, T* out) {
  // Lanes past the tile's edge land on other elements, which must therefore be written later.
  const bool backwards = panel.staged.group < panel.staged.step && panel.staged.step % kLanes != 0;
  for (int64_t i = 0; i < panel.groups; ++i) {
    const int64_t g = backwards ? panel.groups - 1 - i : i;
    const typename F::Slope slope = slopes[g];
    T* to = out + g * panel.staged.group;
    Tile<T, kValidity>(panel, g, params.skip_nan).ForEach([&](const auto& e) {
      Store(e.Keep(Narrow<T>(F::Gradient(e, slope, params)), Lanes<T>(0)), to);
      to += panel.staged.step;
    });
  }
}

template <class F, class T>
void GradientKernel(const Panel& panel, const std::byte* bytes, const Params& params,
                    std::byte* out) {
  const auto* slopes = reinterpret_cast<const typename F::Slope*>(bytes);
  T* to = reinterpret_cast<T*>(out);
  if (panel.weights != nullptr) {
    return GradientGroups<F, T, Validity::kWeighted>(panel, slopes, params, to);
  }
  if constexpr (F::Source::kCanSkipNan) {
    if (params.skip_nan) return GradientGroups<F, T, Validity::kNotNan>(panel, slopes, params, to);
  }
  GradientGroups<F, T, Validity::kAll>(panel, slopes, params, to);
}

template <class T, class F>
void Register(OpKernels& table) {
  using Source = typename F::Source;
  table.accumulators[static_cast<size_t>(Source::kId)] = {
      sizeof(StateOf<F>) / sizeof(Real), &FoldKernel<Source, T>, &MergeKernel<Source>};
  FormulaKernels& formula = table.formulas[static_cast<size_t>(F::kId)];
  formula.gives_integers = std::is_same_v<ResultOf<F>, Int>;
  formula.finish = &FinishKernel<F>;
  if constexpr (!kIsInteger<T> && requires { typename F::Slope; }) {
    formula.slope_fields = sizeof(typename F::Slope) / sizeof(Real);
    formula.prepare = &PrepareKernel<F>;
    formula.gradient = &GradientKernel<F, T>;
  }
}

template <class T, class... Formulas>
OpKernels MakeKernels(FormulaList<Formulas...> /*list*/) {
  OpKernels table;
  (Register<T, Formulas>(table), ...);
  return table;
}

template <class T, class List>
const OpKernels* KernelsFor() {
  static const OpKernels table = MakeKernels<T>(List());
  return &table;
}

}  // namespace
}  // namespace tenfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
