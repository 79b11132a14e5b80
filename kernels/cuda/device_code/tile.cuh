#pragma once

// A thread's elements in registers, as the tile that ops/ops.inc describes.

#include "tenfold/kernels/cuda/device_code/walk.cuh"

namespace tenfold::cuda {

template <class T>
inline constexpr int kTileLength = kTileBytes / sizeof(T);

template <class T, bool kWithWeights>
struct Tile {
  static constexpr bool kDense = false;
  static constexpr bool kWeighted = kWithWeights;
  static constexpr int kLength = kTileLength<T>;

  struct Item {
    static constexpr bool kWeighted = kWithWeights;

    T value, weight;
    int step;
    bool valid;

    TENFOLD_OP T Value() const { return value; }
    TENFOLD_OP Real Wide() const { return ToReal(value); }
    TENFOLD_OP Real Weight() const { return ToReal(weight); }
    TENFOLD_OP T Step() const { return static_cast<T>(step); }
    template <class U>
    TENFOLD_OP U Keep(U x, U otherwise) const {
      return valid ? x : otherwise;
    }
  };

  const Geometry& geometry;
  T values[kLength];
  T weights[kWeighted ? kLength : 1];
  // A bit per element: it is in the tensor; it counts; its sign before `abs`.
  unsigned present, valid, negative, zero;
  int64_t position;

  // Calls `visit(k, element)`. The loops unroll, since registers have no indices.
  template <class Visit>
  TENFOLD_OP void ForEach(Visit visit) const {
#pragma unroll
    for (int quad = 0; quad < kLength; quad += kQuad) {
      if (quad >= geometry.length) break;
#pragma unroll
      for (int k = quad; k < quad + kQuad; ++k) {
        visit(k, Item{values[k], kWeighted ? weights[kWeighted ? k : 0] : T(1), StepOf(geometry, k),
                      Has(valid, k)});
      }
    }
  }

  template <class Partial, class Step, class Join>
  TENFOLD_OP Partial Reduce(Partial partial, Step step, Join /*join*/) const {
    ForEach([&](int /*k*/, const Item& e) { partial = step(partial, e); });
    return partial;
  }

  TENFOLD_OP Real Weight(Real scale) const {
    if (!kWeighted) return __popc(valid);
    return SumOf(*this, [&](const Item& e) { return e.Weight() * scale; });
  }

  TENFOLD_OP const Tile& Glance() const { return *this; }

  TENFOLD_OP Real PositionOf(Real step) const {
    return MulAdd(step, PositionStride(), static_cast<Real>(position));
  }
  TENFOLD_OP T StepAt(Real wanted) const {
    const Real nearest = Floor((wanted - PositionOf(0)) / PositionStride() + 0.5);
    return static_cast<T>(PositionOf(nearest) == wanted ? nearest : -1);
  }

  // The bits of the elements that are not NaN.
  TENFOLD_OP unsigned Numbers() const {
    unsigned numbers = 0;
    ForEach([&](int k, const Item& e) { numbers |= IsNan(e.value) ? 0 : 1U << k; });
    return numbers;
  }

 private:
  TENFOLD_OP Real PositionStride() const {
    return static_cast<Real>(Max<int64_t>(geometry.step_strides[kPosition], 1));
  }
};

}  // namespace tenfold::cuda
