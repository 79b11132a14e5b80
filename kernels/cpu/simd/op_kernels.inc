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

// Calls `run` with a Validity as a type.
template <class Source, class Run>
HWY_INLINE void WithValidity(const Panel& panel, const FoldParams& params, Run run) {
  using enum Validity;
  if (panel.weights != nullptr) return run(std::integral_constant<Validity, kWeighted>());
  if constexpr (Source::kCanSkipNan) {
    if (params.skip_nan) return run(std::integral_constant<Validity, kNotNan>());
  }
  run(std::integral_constant<Validity, kAll>());
}

// Here and below, arguments are copied so that the compiler knows that no store changes them.
template <class Source, class TileType>
HWY_NOINLINE HWY_FLATTEN void FoldGroups(const Panel& given_panel, const FoldParams& given_params,
                                         typename Source::State* states) {
  const Panel panel = given_panel;
  const FoldParams params = given_params;
  for (int64_t g = 0; g < panel.groups; ++g) {
    states[g] = Source::Fold(TileType(panel, g, params.skip_nan), params);
  }
}

template <class Source, class TileType>
HWY_NOINLINE HWY_FLATTEN void ExtendGroups(const Panel& given_panel, const FoldParams& given_params,
                                           typename Source::State* states) {
  const Panel panel = given_panel;
  const FoldParams params = given_params;
  for (int64_t g = 0; g < panel.groups; ++g) {
    Extend<Source>(states[g], TileType(panel, g, params.skip_nan), params);
  }
}

template <class Source, class T, Validity kValidity>
auto ChooseLoop(const Panel& panel, bool merge) {
  // Only float32 is quick enough for the shape of the loop to matter.
  if constexpr (std::is_same_v<T, float>) {
    if (panel.tail == 0 && panel.steps % 2 == 0 && panel.steps > 0) {
      if (!merge) return FoldGroups<Source, Tile<T, kValidity, false>>;
      if constexpr (kValidity != Validity::kWeighted) {
        if (panel.steps == kColumnSteps)
          return ExtendGroups<Source, Tile<T, kValidity, false, kColumnSteps>>;
        if constexpr (IsLight(Source::kId)) {
          if (panel.steps == kLightColumnSteps)
            return ExtendGroups<Source, Tile<T, kValidity, false, kLightColumnSteps>>;
        }
      }
      return ExtendGroups<Source, Tile<T, kValidity, false>>;
    }
  }
  return merge ? ExtendGroups<Source, Tile<T, kValidity, true>>
               : FoldGroups<Source, Tile<T, kValidity, true>>;
}

template <class Source, class T>
void FoldKernel(const Panel& panel, const FoldParams& params, bool merge, std::byte* states) {
  WithValidity<Source>(panel, params, [&](auto validity) {
    ChooseLoop<Source, T, decltype(validity)::value>(panel, merge)(
        panel, params, reinterpret_cast<typename Source::State*>(states));
  });
}

template <class F>
using StateOf = typename F::Source::State;
template <class F>
using ResultOf = decltype(F::Finish(std::declval<StateOf<F>>(), Params()));

HWY_INLINE MaskOf<double> Below(int64_t lanes) { return LaneNumbers<double>() < Real(lanes); }

template <class F>
HWY_FLATTEN bool MatchesKernel(const std::byte* bytes, int64_t count) {
  const auto* states = reinterpret_cast<const StateOf<F>*>(bytes);
  for (int64_t g = 0; g * kLanes < count; ++g) {
    if (Any((!F::Matches(states[g])) & Below(count - g * kLanes))) return false;
  }
  return true;
}

template <class F>
HWY_FLATTEN bool FinishKernel(const std::byte* bytes, int64_t count, const Params& given,
                              std::byte* out) {
  const Params params = given;
  const auto* states = reinterpret_cast<const StateOf<F>*>(bytes);
  for (int64_t g = 0; g * kLanes < count; ++g) {
    reinterpret_cast<ResultOf<F>*>(out)[g] = F::Finish(states[g], params);
    if constexpr (requires { &F::Fails; }) {
      if (Any(AsRealMask(F::Fails(states[g], params)) & Below(count - g * kLanes))) return false;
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
HWY_NOINLINE HWY_FLATTEN void GradientGroups(const Panel& given_panel, const std::byte* bytes,
                                             const Params& given_params,
                                             const GradientSink& given_sink) {
  const Panel panel = given_panel;
  const Params params = given_params;
  const GradientSink sink = given_sink;
  // Lanes past the tile's edge land on other elements, which must therefore be written later.
  const bool backwards = sink.strides.group < sink.strides.step && sink.strides.step % kLanes != 0;
  for (int64_t i = 0; i < panel.groups; ++i) {
    const int64_t g = backwards ? panel.groups - 1 - i : i;
    const Tile<T, kValidity, true> tile(panel, g, params.skip_nan);
    const auto gradient =
        F::Gradient(tile, reinterpret_cast<const typename F::Slope*>(bytes)[g], params);
    T* to = reinterpret_cast<T*>(sink.values) + g * sink.strides.group;
    int64_t staged = g * panel.staged.group;
    tile.ForEach([&](const auto& e) {
      Lanes<T> value = e.Keep(Narrow<T>(gradient(e)), Lanes<T>(0));
      if (sink.addend != nullptr) {
        value = value + Load(reinterpret_cast<const T*>(sink.addend) + staged);
      }
      sink.streams ? Stream(value, to) : Store(value, to);
      to += sink.strides.step;
      staged += panel.staged.step;
    });
  }
}

template <class F, class T>
void GradientKernel(const Panel& panel, const std::byte* slopes, const Params& params,
                    const GradientSink& sink) {
  WithValidity<typename F::Source>(panel, params, [&](auto validity) {
    GradientGroups<F, T, decltype(validity)::value>(panel, slopes, params, sink);
  });
}

template <class Struct>
constexpr int64_t kFields = sizeof(Struct) / (kLanes * kWordBytes);

template <class T, class F>
void Register(OpKernels& table) {
  using Source = typename F::Source;
  table.accumulators[static_cast<size_t>(Source::kId)] = {
      kFields<StateOf<F>>, &FoldKernel<Source, T>, &MergeKernel<Source>};
  FormulaKernels& formula = table.formulas[static_cast<size_t>(F::kId)];
  formula.gives_integers = std::is_same_v<ResultOf<F>, Int>;
  formula.finish = &FinishKernel<F>;
  if constexpr (requires { &F::Matches; }) formula.matches = &MatchesKernel<F>;
  if constexpr (!kIsInteger<T> && requires { typename F::Slope; }) {
    formula.slope_fields = kFields<typename F::Slope>;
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
