#pragma once

#include <cstddef>
#include <cstdint>

#include "tenfold/core/element.h"
#include "tenfold/kernels/plan/formula.h"

namespace tenfold {

// One order statistic to take from each slice, and what to do with it. Each q of a quantile is
// one. The pointers are to row-major arrays of the result's shape; unused ones are null.
struct Pick {
  Statistic statistic = Statistic::kNone;
  Interpolation interpolation = Interpolation::kLinear;
  bool skip_nan = false;
  int64_t k = 0;
  double q = 0;
  int output = 0;

  DType dtype = DType::kFloat32;
  std::byte* values = nullptr;
  std::byte* indices = nullptr;
  // The exported state of an Extreme, whose gradient is then that of this value's ties.
  double* tied_state = nullptr;
  // Added to the input's gradient at the picked elements. Null stands for ones.
  const std::byte* incoming = nullptr;
  DType incoming_dtype = DType::kFloat64;
};

// Elements are compared as signed integers, of 32 bits for kFloat32 and of 64 for the others.
enum class KeyKind : uint8_t { kFloat32, kFloat64, kInt64, kUInt64 };

}  // namespace tenfold
