#pragma once

#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"

namespace tenfold {

// A shape, its strides, or a list of dims.
using Dims = absl::InlinedVector<int64_t, 6>;

inline constexpr int kMaxRank = 32;
// Keeps byte counts far from overflow, and every count and index exact in float64.
inline constexpr int64_t kMaxElements = int64_t{1} << 46;

// Refuses negative sizes and shapes past the limits above. Code that takes a shape assumes this.
absl::Status CheckShape(const Dims& shape);

int64_t ElementCount(const Dims& shape);

// `dim` counted from the front. A rank of 0 takes 0 and -1, as in PyTorch.
absl::StatusOr<int64_t> WrapDim(int64_t dim, int64_t rank);

// "[2, 3]"
std::string ToString(const Dims& dims);

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

}  // namespace tenfold
