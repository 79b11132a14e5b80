#pragma once

#include <string>
#include <vector>

#include "tenfold/tensor.h"

namespace tenfold::cli {

struct Result {
  std::string name;
  Tensor tensor;
};

inline bool IsSafetensors(const std::string& path) { return path.ends_with(".safetensors"); }

// Prints the results, or writes them: to one safetensors file, to one file each, or to FILE with
// each name put in.
absl::Status Deliver(const std::vector<Result>& results, std::vector<std::string> paths);

}  // namespace tenfold::cli
