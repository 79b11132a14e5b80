#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tenfold/core/small_float.h"

// The dtypes and their elements. All is constexpr, which lets CUDA device code use it too.
namespace tenfold {

// The numbers are those of the wire contract and of stored states: only ever append.
enum class DType : uint8_t {
  kBool = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kFloat8E4M3,
  kFloat8E5M2,
};

constexpr bool IsFloating(DType dtype) { return dtype >= DType::kFloat16; }
constexpr bool IsFloat8(DType dtype) { return dtype >= DType::kFloat8E4M3; }
constexpr bool IsSignedInteger(DType dtype) {
  return dtype >= DType::kInt8 && dtype <= DType::kInt64;
}

// A stored bool. Any non-zero byte is true, which a C++ bool does not allow.
struct Bool {
  uint8_t byte;

  Bool() = default;
  constexpr explicit Bool(bool value) : byte(value ? 1 : 0) {}
  constexpr explicit operator bool() const { return byte != 0; }
};

// The element type of each dtype, in the enum's order.
using ElementTypes =
    std::tuple<Bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
               Float16, BFloat16, float, double, Float8E4M3, Float8E5M2>;
inline constexpr int kDTypeCount = std::tuple_size_v<ElementTypes>;

// Calls `visit(std::type_identity<T>())` for the element type T of `dtype`.
template <size_t kIndex = 0, class Visitor>
constexpr auto VisitDType(DType dtype, const Visitor& visit) {
  if constexpr (kIndex + 1 < kDTypeCount) {
    if (static_cast<size_t>(dtype) != kIndex + 1) return VisitDType<kIndex + 1>(dtype, visit);
  }
  return visit(std::type_identity<std::tuple_element_t<kIndex, ElementTypes>>());
}

template <class T, size_t kIndex = 0>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, std::tuple_element_t<kIndex, ElementTypes>>) {
    return static_cast<DType>(kIndex + 1);
  } else {
    return DTypeOf<T, kIndex + 1>();
  }
}

// An element as the built-in type that holds it exactly.
template <class T>
constexpr auto Decode(T element) {
  if constexpr (std::is_arithmetic_v<T>) {
    return element;
  } else if constexpr (std::is_same_v<T, Bool>) {
    return static_cast<uint8_t>(static_cast<bool>(element));
  } else {
    return static_cast<float>(element);
  }
}

template <class To, class Value>
[[gnu::always_inline]] constexpr bool Fits(Value value) {
  if constexpr (std::is_integral_v<Value>) {
    return std::in_range<To>(value);
  } else {
    constexpr auto kLowest = static_cast<Value>(std::numeric_limits<To>::min());
    constexpr auto kPastHighest = 2 * static_cast<Value>((std::numeric_limits<To>::max() >> 1) + 1);
    return (value - kLowest > -1) & (value < kPastHighest);
  }
}

// Stores a built-in value as an element. False, and 0, if it does not fit an integer type.
template <class To, class Value>
[[gnu::always_inline]] constexpr bool Encode(Value value, To& to) {
  if constexpr (std::is_same_v<To, Bool>) {
    to.byte = value != 0 ? 1 : 0;
  } else if constexpr (std::is_integral_v<To>) {
    const bool fits = Fits<To>(value);
    to = static_cast<To>(fits ? value : 0);
    return fits;
  } else if constexpr (std::is_floating_point_v<To>) {
    to = static_cast<To>(value);
  } else {
    to.bits = To(static_cast<float>(value)).bits;
  }
  return true;
}

// Element `index` of an array of any dtype.
constexpr double LoadReal(const std::byte* first, DType dtype, int64_t index) {
  return VisitDType(dtype, [&]<class T>(std::type_identity<T>) {
    return static_cast<double>(Decode(reinterpret_cast<const T*>(first)[index]));
  });
}

// False if the value does not fit.
template <class Value>
constexpr bool StoreElement(Value value, std::byte* first, DType dtype, int64_t index) {
  return VisitDType(dtype, [&]<class T>(std::type_identity<T>) {
    return Encode(value, reinterpret_cast<T*>(first)[index]);
  });
}

}  // namespace tenfold
