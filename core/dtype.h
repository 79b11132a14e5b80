#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tenfold/core/element.h"

namespace tenfold {

constexpr int64_t SizeOf(DType dtype) {
  constexpr int8_t kSizes[kDTypeCount] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1};
  return kSizes[static_cast<int>(dtype) - 1];
}

// Whether every value of `from` is a value of `to`.
bool HoldsExactly(DType to, DType from);

// PyTorch's name: "float32", "bfloat16", "float8_e4m3fn".
const char* NameOf(DType dtype);
absl::StatusOr<DType> ParseDType(std::string_view name);
absl::StatusOr<DType> DTypeFromNumber(int64_t number);

}  // namespace tenfold
