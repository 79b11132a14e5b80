#include "tenfold/core/dtype.h"

#include <array>

#include "absl/strings/str_join.h"
#include "tenfold/core/status.h"

namespace tenfold {
namespace {

constexpr std::array<const char*, kDTypeCount> kNames = {
    "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",         "uint16",     "uint32",
    "uint64", "float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"};

}  // namespace

bool HoldsExactly(DType to, DType from) {
  if (to == from || from == DType::kBool) return true;
  if (SizeOf(to) <= SizeOf(from)) return false;
  return IsFloating(to) || (!IsFloating(from) && (IsSignedInteger(to) || !IsSignedInteger(from)));
}

const char* NameOf(DType dtype) { return kNames[std::to_underlying(dtype) - 1]; }

absl::StatusOr<DType> ParseDType(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (name == kNames[i]) return static_cast<DType>(i + 1);
  }
  return Invalid("unknown dtype ", Quote(name), "; the dtypes are ", absl::StrJoin(kNames, ", "));
}

absl::StatusOr<DType> DTypeFromNumber(int64_t number) {
  if (number == 0) return Invalid("no dtype is given");
  if (number < 0 || number > kDTypeCount) return Invalid("unknown dtype number ", number);
  return static_cast<DType>(number);
}

}  // namespace tenfold
