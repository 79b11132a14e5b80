#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tenfold/save.h"
#include "tenfold/tensor.h"

namespace tenfold::cli {

// The elements as nested lists, with the fewest digits that read back equal. A large tensor is
// refused, with a pointer to -o.
absl::StatusOr<std::string> Format(const Tensor& tensor);

// A line for each row of a tensor of up to two dims, with the same digits. Bools are 0 and 1.
absl::Status WriteCsv(const ByteSink& sink, const Tensor& tensor, const CallOptions& options);

}  // namespace tenfold::cli
