#pragma once

// Between memory and a tile's registers. Common dtypes have all their loads in flight at once;
// the others, `minus`, `abs` and casts take an element at a time. No kernel needs a variant for
// them.

#include "tenfold/kernels/cuda/device_code/elements.cuh"
#include "tenfold/kernels/cuda/device_code/tile.cuh"

namespace tenfold::cuda {

template <class Stored>
struct alignas(kQuad * sizeof(Stored)) Quad {
  Stored elements[kQuad];
};

// One operand's part of a tile.
struct Strip {
  const Geometry& geometry;
  const View& view;
  int64_t origin, stride;

  TENFOLD_OP Strip(const Geometry& g, const View& v, const Place& place, Operand operand)
      : geometry(g), view(v), origin(place.at[operand]), stride(g.step_strides[operand]) {}

  TENFOLD_OP int64_t IndexOf(int k) const { return origin + StepOf(geometry, k) * stride; }
  template <class Stored>
  TENFOLD_OP Stored* At(int k) const {
    return reinterpret_cast<Stored*>(view.first) + IndexOf(k);
  }

  // False if the view has another dtype. Elements that are not `present` become 0.
  template <class Stored, class T, int kLength>
  TENFOLD_OP bool ReadIf(unsigned present, T (&to)[kLength]) const {
    if (view.dtype != DTypeOf<Stored>()) return false;
    Quad<Stored> quads[kLength / kQuad] = {};
    if (view.in_quads) {
#pragma unroll
      for (int k = 0; k < kLength; k += kQuad) {
        if (Has(present, k)) quads[k / kQuad] = *reinterpret_cast<Quad<Stored>*>(At<Stored>(k));
      }
    } else {
#pragma unroll
      for (int k = 0; k < kLength; ++k) {
        if (Has(present, k)) quads[k / kQuad].elements[k % kQuad] = *At<Stored>(k);
      }
    }
#pragma unroll
    for (int k = 0; k < kLength; ++k) {
      to[k] = static_cast<T>(Decode(quads[k / kQuad].elements[k % kQuad]));
    }
    return true;
  }

  template <class Stored, class T, int kLength>
  TENFOLD_OP bool WriteIf(unsigned present, const T (&from)[kLength]) const {
    if (view.dtype != DTypeOf<Stored>()) return false;
#pragma unroll
    for (int k = 0; k < kLength; k += kQuad) {
      Quad<Stored> quad;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) Encode(from[k + i], quad.elements[i]);
      if (view.in_quads) {
        if (Has(present, k)) *reinterpret_cast<Quad<Stored>*>(At<Stored>(k)) = quad;
        continue;
      }
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        if (Has(present, k + i)) *At<Stored>(k + i) = quad.elements[i];
      }
    }
    return true;
  }
};

// to[k] = make(k), in a loop that is not unrolled: the registers shift along instead.
template <class T, int kLength, class Make>
TENFOLD_OP void FillSlowly(T (&to)[kLength], Make make) {
#pragma unroll 1
  for (int k = 0; k < kLength; ++k) {
    const T made = make(k);
#pragma unroll
    for (int i = 1; i < kLength; ++i) to[i - 1] = to[i];
    to[kLength - 1] = made;
  }
}

template <class... Stored, class T, int kLength>
TENFOLD_OP bool ReadOneOf(const Strip& strip, unsigned present, T (&to)[kLength]) {
  return (strip.ReadIf<Stored>(present, to) || ...);
}

template <class T, int kLength>
TENFOLD_OP bool ReadCommon(const Strip& strip, unsigned present, T (&to)[kLength]) {
  if constexpr (kIsInteger<T>) {
    return ReadOneOf<int64_t, int32_t>(strip, present, to);
  } else if constexpr (kIsWide<T>) {
    return ReadOneOf<double, float>(strip, present, to);
  } else {
    return ReadOneOf<float, BFloat16, Float16, uint8_t, int8_t, Bool>(strip, present, to);
  }
}

template <class T, bool kWeighted>
TENFOLD_OP void LoadValues(const Sources& sources, const Place& place, Tile<T, kWeighted>& tile) {
  const Strip input(tile.geometry, sources.input, place, kInput);
  if (IsPlain(sources) && ReadCommon(input, tile.present, tile.values)) return;
  const Strip minus(tile.geometry, sources.minus, place, kMinus);
  FillSlowly(tile.values, [&](int k) {
    // What the mask leaves out need not fit the cast.
    if (!Has(tile.valid, k)) return T(0);
    const Transformed<T> x = TransformedAt<T>(sources, input.IndexOf(k), minus.IndexOf(k));
    tile.negative |= x.sign < 0 ? 1U << k : 0;
    tile.zero |= x.sign == 0 ? 1U << k : 0;
    return x.value;
  });
}

template <class T>
TENFOLD_OP void LoadWeights(const Sources& sources, const Place& place, Tile<T, true>& tile) {
  const Strip strip(tile.geometry, sources.weights, place, kWeights);
  if (!strip.ReadIf<T>(tile.present, tile.weights)) {
    FillSlowly(tile.weights, [&](int k) {
      if (!Has(tile.present, k)) return T(0);
      return static_cast<T>(RealAt(strip.view.first, strip.view.dtype, strip.IndexOf(k)));
    });
  }
  const WeightRules& rules = sources.weight_rules;
#pragma unroll
  for (int k = 0; k < tile.kLength; ++k) {
    const WeightRule rule = IsNan(tile.values[k]) ? rules.of_nans : rules.of_numbers;
    if (!Has(tile.valid, k) || rule == WeightRule::kUnchecked) tile.weights[k] = 0;
    const T weight = tile.weights[k];
    if (weight == 0) tile.valid &= ~(1U << k);
    if (!(Abs(weight) < kHighest<T>) || (weight < 0 && rule == WeightRule::kFiniteAndNotNegative)) {
      sources.faults->weight = weight;
      sources.faults->bad_weight = true;
    }
  }
}

// Without `with_values`, they are 0.
template <class T, bool kWeighted>
TENFOLD_OP Tile<T, kWeighted> LoadTile(const Geometry& g, const Sources& sources,
                                       const Place& place, bool with_values = true) {
  Tile<T, kWeighted> tile{g};
  tile.valid = tile.present = Present<kTileLength<T>>(g, place);
  tile.position = g.first_position + place.at[kPosition];
  if (sources.where.first != nullptr) {
    uint8_t mask[kTileLength<T>];
    Strip(g, sources.where, place, kWhere).ReadIf<Bool>(tile.present, mask);
#pragma unroll
    for (int k = 0; k < tile.kLength; ++k) tile.valid &= mask[k] != 0 ? ~0U : ~(1U << k);
  }
  if (with_values) LoadValues(sources, place, tile);
  if constexpr (kWeighted) LoadWeights(sources, place, tile);
  return tile;
}

}  // namespace tenfold::cuda
