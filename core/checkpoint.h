#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "tenfold/core/stored_tensor.h"

namespace tenfold {

struct OpenOptions {
  std::optional<DType> opaque = {};  // As in OpenNpy.
  // Gives the path by which to open a path, or refuses it. It is asked for shards too.
  std::function<absl::StatusOr<PinnedPath>(const std::string&)> resolve = PinnedPath::Of;
};

// Opens a .npy file, whose one tensor is named after it; a safetensors file; an index of shards; or
// the folder of a model or a pipeline, as docs/files.md describes. Errors name the file.
absl::StatusOr<Checkpoint> OpenCheckpoint(const std::string& path, const OpenOptions& options = {});

// Keeps the tensors whose names equal or match one of the shell patterns; with no patterns, all.
// NOT_FOUND if a pattern matches none.
absl::Status KeepMatching(const std::vector<std::string>& patterns, Checkpoint& checkpoint);

}  // namespace tenfold
