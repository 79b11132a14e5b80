#pragma once

#include <array>
#include <cstddef>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "tenfold/core/layout.h"
#include "tenfold/core/reduction.h"
#include "tenfold/kernels/plan/operand.h"
#include "tenfold/kernels/plan/recipe.h"

namespace tenfold {

// A tensor that someone else owns. `storage` comes from an Allocator, whose padding kernels read.
// Planning never follows it.
struct TensorRef {
  std::byte* storage = nullptr;
  DType dtype = DType::kFloat32;
  Layout layout;

  std::byte* first() const { return storage + layout.offset * SizeOf(dtype); }
};

struct Inputs : OperandsOf<TensorRef> {
  TensorRef input;
};

using PerOperand = std::array<int64_t, kPosition + 1>;

struct Axis {
  int64_t size = 1;
  bool reduced = false;
  PerOperand strides = {};
};
using Axes = absl::InlinedVector<Axis, 4>;

// Drops axes of size 1, orders the rest from the largest stride of `leader` to the smallest, and
// merges neighbours wherever all operands agree.
Axes Simplify(Axes axes, Operand leader);

// The reduced axis along which to fold: the innermost that is long, else the longest. axes.size()
// if none is reduced.
size_t ChooseStepAxis(const Axes& axes, int64_t long_size);

enum class Pass : uint8_t { kResults, kStates, kBackward };

// A checked reduction, in terms that serve every device.
struct Plan {
  Recipe recipe;
  Dims result_shape;
  int64_t result_count = 0;
  int64_t slice_count = 0;        // Elements per result.
  int64_t whole_slice_count = 0;  // The same in the tensor that the input is a piece of.
  int64_t first_position = 0;
  bool has_own_states = false;  // Set it for a backward pass from this very input's states.
  Axes axes;                    // Simplified. Of an empty slice, only the kept ones.

  // `result_shape`, after the axis of an op's quantiles or before that of its bins.
  Dims ShapeOf(const Output& output) const;
};

Axes KeptAxes(const Plan& plan);
// The reduced axes, in the order of the input's memory, or in that which counts positions.
Axes SliceAxes(const Plan& plan, bool by_position);

absl::StatusOr<Plan> MakePlan(const Reduction& reduction, const Inputs& inputs, Pass pass);

// Refuses a vector of weights that fits a reduced dim but lands on a kept one, where it cancels.
// The request has a plan. Not for states: a batch's length may equal another size by chance.
absl::Status CheckWeightsDoNotCancel(const Reduction& reduction, const Inputs& inputs);

}  // namespace tenfold
