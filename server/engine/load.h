#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tenfold/core/stored_tensor.h"
#include "tenfold/server/store/tensor.h"

namespace tenfold::server {

// Copies tensors from their files onto a device, by name. It reads nothing unless all of them fit.
absl::StatusOr<std::map<std::string, Tensor>> Load(const Context& context,
                                                   const std::vector<StoredTensor>& stored,
                                                   Device& device);

}  // namespace tenfold::server
