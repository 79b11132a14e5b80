#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tenfold/tensor.h"

namespace tenfold::cli {

// The elements as nested lists, with the fewest digits that read back equal. A large tensor is
// refused, with a pointer to -o.
absl::StatusOr<std::string> Format(const Tensor& tensor);

}  // namespace tenfold::cli
