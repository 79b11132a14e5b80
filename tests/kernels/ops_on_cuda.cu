// Compiled and never run: makes device code of every accumulator and formula, so that the op files
// stay free of anything that only the CPU back end has.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "tenfold/kernels/plan/formula.h"

#define TENFOLD_OP __host__ __device__ __forceinline__

namespace tenfold::cuda {

#include "tenfold/kernels/ops/scalar_lanes.inc"

#include "tenfold/kernels/ops/ops.inc"

template <class T, bool kHasWeights>
struct Tile {
  static constexpr bool kDense = !kHasWeights;
  static constexpr bool kWeighted = kHasWeights;

  struct Item {
    static constexpr bool kWeighted = kHasWeights;
    T value, weight;
    int step;

    TENFOLD_OP T Value() const { return value; }
    TENFOLD_OP Real Wide() const { return ToReal(value); }
    TENFOLD_OP Real Weight() const { return ToReal(weight); }
    TENFOLD_OP T Step() const { return static_cast<T>(step); }

    template <class U>
    TENFOLD_OP U Keep(U x, U otherwise) const {
      return weight != 0 ? x : otherwise;
    }
  };

  const T* values;
  int steps;

  TENFOLD_OP Item At(int i) const { return {values[i], kWeighted ? values[steps + i] : T{1}, i}; }
  template <class Partial, class Step, class Join>
  TENFOLD_OP Partial Reduce(Partial start, Step step, Join join) const {
    Partial partial = start;
    for (int i = 0; i < steps; ++i) partial = step(partial, At(i));
    return join(partial, start);
  }
  TENFOLD_OP Real Weight(Real scale) const {
    return SumOf(*this, [&](const Item& e) { return e.Weight() * scale; });
  }
  TENFOLD_OP Tile Glance() const { return *this; }
  TENFOLD_OP Real First() const { return ToReal(values[0]); }
  TENFOLD_OP Real PositionOf(Real step) const { return step; }
  TENFOLD_OP T StepAt(Real position) const { return static_cast<T>(position); }
};

template <class T, class F>
__global__ void Exercise(const T* values, int steps, Params params, Real* out) {
  using Source = typename F::Source;
  const Tile<T, false> dense{values, steps};
  const Tile<T, true> weighted{values, steps};
  auto state = Source::Merge(Source::Fold(dense, params), Source::Fold(weighted, params), params);
  Extend<Source>(state, dense, params);
  out[0] = ToReal(F::Finish(state, params));
  if constexpr (requires { &F::Fails; }) out[1] = F::Fails(state, params);
  if constexpr (!kIsInteger<T> && requires { typename F::Slope; }) {
    out[2] = F::Gradient(weighted, F::Prepare(state, out[2], params), params)(weighted.At(0));
  }
}

template <class T, class... Formulas>
void Launch(FormulaList<Formulas...> /*list*/) {
  (Exercise<T, Formulas><<<1, 1>>>(nullptr, 0, Params(), nullptr), ...);
}

void LaunchAll() {
  Launch<float>(Float32Formulas());
  Launch<double>(Float64Formulas());
  Launch<int64_t>(Int64Formulas());
}

}  // namespace tenfold::cuda
