#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "tenfold/kernels/plan/plan.h"
#include "tenfold/kernels/runtime/context.h"

// The CPU back end. All memory passed in comes from an Allocator, and what is written is
// row-major and overlaps nothing that is read. After a failure, outputs hold anything.
namespace tenfold::cpu {

// Bytes of state per result. States of N results take N times this.
int64_t StateBytes(const Recipe& recipe);

struct Outputs {
  std::span<std::byte* const> results;  // One per output of the recipe, or none.
  std::byte* states = nullptr;          // Needs a recipe made for Purpose::kStates.
};

absl::Status Reduce(const Context& context, const Plan& plan, const Inputs& inputs,
                    const Outputs& outputs);

// Joins the states of `result_count` results, in the order given. There is at least one part.
absl::Status Merge(const Context& context, const Recipe& recipe, int64_t result_count,
                   std::span<const std::byte* const> parts, const Outputs& outputs);

// The gradient that reaches one floating output: row-major, of the result's shape.
struct Incoming {
  size_t output;
  const std::byte* data = nullptr;  // Null stands for ones.
  DType dtype = DType::kFloat64;
};

// Writes the sum of the outputs' gradients, of dtype ComputedAs(input). The plan is for
// Pass::kBackward, the input is floating, and `incoming` is not empty. Null `states` are
// recomputed.
absl::Status Backward(const Context& context, const Plan& plan, const Inputs& inputs,
                      const std::byte* states, std::span<const Incoming> incoming,
                      std::byte* gradient);

// The instruction set in use, such as "AVX2".
const char* TargetName();

}  // namespace tenfold::cpu
