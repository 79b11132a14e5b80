#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "tenfold/core/stored_tensor.h"
#include "tenfold/tensor.h"

// Tensors from a server into files of this process. A file is replaced only once it is complete.
namespace tenfold {

// Dtypes that the format cannot name are widened to float32, which is exact.
absl::Status SaveNpy(const std::string& path, const Tensor& tensor,
                     const CallOptions& options = {});

absl::Status SaveSafetensors(const std::string& path, const std::map<std::string, Tensor>& tensors,
                             const Metadata& metadata = {}, const CallOptions& options = {});

// The same bytes, for any other place.
using ByteSink = std::function<absl::Status(std::string_view bytes)>;
absl::Status WriteNpy(const ByteSink& sink, const Tensor& tensor, const CallOptions& options = {});
absl::Status WriteSafetensors(const ByteSink& sink, const std::map<std::string, Tensor>& tensors,
                              const Metadata& metadata = {}, const CallOptions& options = {});

}  // namespace tenfold
