#pragma once

#include <map>
#include <string>

#include "tenfold/core/stored_tensor.h"
#include "tenfold/tensor.h"

// Tensors from a server into files of this process. A file is replaced only once it is complete.
namespace tenfold {

// Dtypes that the format cannot name are widened to float32, which is exact.
absl::Status SaveNpy(const std::string& path, const Tensor& tensor,
                     const CallOptions& options = {});

absl::Status SaveSafetensors(const std::string& path, const std::map<std::string, Tensor>& tensors,
                             const Metadata& metadata = {}, const CallOptions& options = {});

}  // namespace tenfold
