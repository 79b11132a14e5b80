#pragma once

// Single elements of any dtype. These are calls, so that each kernel need not hold a copy.

#include "tenfold/kernels/cuda/device_code/ops.cuh"

namespace tenfold::cuda {

template <class Stored>
TENFOLD_OP auto ElementAt(const std::byte* first, int64_t index) {
  return Decode(reinterpret_cast<const Stored*>(first)[index]);
}

inline TENFOLD_CALL double RealAt(const std::byte* first, DType dtype, int64_t index) {
  return LoadReal(first, dtype, index);
}

// False if the value does not fit.
template <class Value>
TENFOLD_CALL bool StoreAt(Value value, std::byte* first, DType dtype, int64_t index) {
  return StoreElement(value, first, dtype, index);
}

TENFOLD_OP bool IsPlain(const Sources& s) {
  return !s.abs && !s.rounds && s.minus.first == nullptr;
}

// An element after `minus`, `abs` and the cast, and its sign before `abs`.
template <class T>
struct Transformed {
  T value;
  int sign;
};

template <class T, class Value>
TENFOLD_OP T Cast(const Sources& sources, Value value) {
  if (!sources.rounds) return static_cast<T>(value);
  return VisitDType(sources.cast, [&]<class Target>(std::type_identity<Target>) {
    Target cast;
    if (!Encode(value, cast)) {
      sources.faults->misfit_bits = std::bit_cast<uint64_t>(value);
      sources.faults->misfit_dtype = DTypeOf<Value>();
      sources.faults->misfit = true;
    }
    return static_cast<T>(Decode(cast));
  });
}

template <class T>
TENFOLD_CALL Transformed<T> TransformedAt(const Sources& sources, int64_t index,
                                          int64_t minus_index) {
  const View& input = sources.input;
  const View& minus = sources.minus;
  if (IsFloating(input.dtype) || minus.first != nullptr) {
    double x = RealAt(input.first, input.dtype, index);
    if (minus.first != nullptr) x -= RealAt(minus.first, minus.dtype, minus_index);
    return {Cast<T>(sources, ClearSignIf(sources.abs, x)), x == 0 ? 0 : x < 0 ? -1 : 1};
  }
  const uint64_t bits = VisitDType(input.dtype, [&]<class Stored>(std::type_identity<Stored>) {
    const auto x = ElementAt<Stored>(input.first, index);
    return std::is_integral_v<decltype(x)> ? static_cast<uint64_t>(x) : 0;
  });
  const bool negative = IsSignedInteger(input.dtype) && static_cast<int64_t>(bits) < 0;
  if (IsSignedInteger(input.dtype) && !sources.abs)
    return {Cast<T>(sources, static_cast<int64_t>(bits)), 1};
  return {Cast<T>(sources, negative ? 0 - bits : bits), 1};
}

}  // namespace tenfold::cuda
