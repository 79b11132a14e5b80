#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tenfold/core/file.h"

// Files are read at any offset and often twice, which a pipe does not allow.
namespace tenfold::cli {

// Also "-", for standard input.
bool IsPipe(const std::string& path);

// All that the pipe gives, in a file without a name.
absl::StatusOr<FileHandle> Drain(const std::string& path);

}  // namespace tenfold::cli
