#pragma once

#include <cstddef>
#include <span>

#include "absl/container/inlined_vector.h"
#include "tenfold/kernels/plan/plan.h"

namespace tenfold {

// The gradient that reaches one floating output: row-major, of the result's shape.
struct Incoming {
  size_t output;
  const std::byte* data = nullptr;  // Null stands for ones.
  DType dtype = DType::kFloat64;
};

// One output's part in the input's gradient.
struct Term {
  Incoming incoming;
  Output output;
  unsigned needs;  // GradientNeeds
  // Gives the same gradient without the elements, wherever its Matches() is true.
  std::optional<Formula> shortcut = {};
};

struct Terms {
  absl::InlinedVector<Term, 2> list;
  unsigned needs = 0;  // Of any of them.
};

Terms TermsOf(const Plan& plan, const Inputs& inputs, bool has_states,
              std::span<const Incoming> incoming);

// The plan's axes in the order in which a backward pass should walk them.
Axes BackwardAxes(const Plan& plan);

}  // namespace tenfold
