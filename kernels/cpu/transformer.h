#pragma once

#include "absl/status/statusor.h"
#include "tenfold/kernels/cpu/stage.h"
#include "tenfold/kernels/plan/recipe.h"

namespace tenfold::cpu {

// The narrower of float32 and float64 that holds an operand of a subtraction.
inline DType SubtractedAs(DType dtype) {
  return HoldsExactly(DType::kFloat32, dtype) ? DType::kFloat32 : DType::kFloat64;
}

struct Minus {
  Dense dense = {};
  DType dtype = DType::kFloat64;
};

// Applies `minus`, `abs` and the cast to a region of the input. One per thread.
class Transformer {
 public:
  // For regions of up to `capacity` elements.
  Transformer(const Signature& signature, const Movers& movers, int64_t capacity, Scratch& scratch);

  // Whether it can change a value.
  bool active() const { return active_; }

  // The region as `wanted`, in `buffer` unless it lies elsewhere just so. `minus` and
  // `mask` are dense, and null if the signature has none.
  absl::StatusOr<Dense> Read(const Stage& stage, const Region& region, Dense input,
                             const Minus& minus, const std::byte* mask, DType wanted,
                             std::byte* buffer);

  // With `abs`, numbers with the signs of the floating values from before it, as `wanted`.
  const std::byte* signs() const { return signs_; }

 private:
  absl::Status Cast(const std::byte* values, DType dtype, int64_t count, const std::byte* mask);

  const Signature& signature_;
  const Movers& movers_;
  const bool rounds_;
  const bool active_;
  std::byte* work_;
  std::byte* cast_;
  std::byte* signs_;
};

}  // namespace tenfold::cpu
