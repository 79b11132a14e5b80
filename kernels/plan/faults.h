#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "tenfold/kernels/plan/recipe.h"

// The errors that only the data can reveal, in the same words on every device.
namespace tenfold {

// A formula's Fails() was true.
absl::Status NoResult(const Output& output);
absl::Status ResultDoesNotFit(const Output& output);
// `element` is on the host.
absl::Status ElementDoesNotFit(const std::byte* element, DType dtype, DType target);
absl::Status BadWeight(double weight);

}  // namespace tenfold
