#pragma once

#include <string>
#include <vector>

#include "tenfold/tensor.h"

namespace tenfold::cli {

struct Result {
  std::string name;
  Tensor tensor;
};

enum class FileFormat : uint8_t { kNpy, kSafetensors, kCsv };

// By the extension, in any case. Without one, as for "-", it is .npy.
absl::StatusOr<FileFormat> FormatOf(const std::string& path);

// Prints the results, or writes them: to one safetensors file, to one file each, or to FILE with
// each name put in. All the files are written, or none. The path "-" is standard output.
absl::Status Deliver(const std::vector<Result>& results, std::vector<std::string> paths);

}  // namespace tenfold::cli
