#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "tenfold/core/small_float.h"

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

// A stored bool. Any non-zero byte is true, which a C++ bool does not allow.
struct Bool {
  uint8_t byte;

  Bool() = default;
  explicit Bool(bool value) : byte(value ? 1 : 0) {}
  explicit operator bool() const { return byte != 0; }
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
auto Decode(T element) {
  if constexpr (std::is_arithmetic_v<T>) {
    return element;
  } else if constexpr (std::is_same_v<T, Bool>) {
    return static_cast<uint8_t>(static_cast<bool>(element));
  } else {
    return static_cast<float>(element);
  }
}

constexpr int64_t SizeOf(DType dtype) {
  constexpr int8_t kSizes[kDTypeCount] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1};
  return kSizes[static_cast<int>(dtype) - 1];
}
constexpr bool IsFloating(DType dtype) { return dtype >= DType::kFloat16; }
constexpr bool IsFloat8(DType dtype) { return dtype >= DType::kFloat8E4M3; }
constexpr bool IsSignedInteger(DType dtype) {
  return dtype >= DType::kInt8 && dtype <= DType::kInt64;
}

// Whether every value of `from` is a value of `to`.
bool HoldsExactly(DType to, DType from);

// PyTorch's name: "float32", "bfloat16", "float8_e4m3fn".
const char* NameOf(DType dtype);
absl::StatusOr<DType> ParseDType(std::string_view name);
absl::StatusOr<DType> DTypeFromNumber(int64_t number);

}  // namespace tenfold
