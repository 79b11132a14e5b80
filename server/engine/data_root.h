#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "tenfold/core/file.h"

namespace tenfold::server {

// The folder whose files clients may load. Thread-safe.
class DataRoot {
 public:
  static absl::StatusOr<DataRoot> Open(const std::string& folder);

  // `path` is relative to the root, or absolute. PERMISSION_DENIED if it leaves the root, also by
  // a link, and whether or not anything is there.
  absl::StatusOr<PinnedPath> Resolve(const std::string& path) const;

 private:
  DataRoot(std::filesystem::path given, std::filesystem::path real)
      : given_(std::move(given)), real_(std::move(real)) {}

  std::filesystem::path given_, real_;
};

}  // namespace tenfold::server
