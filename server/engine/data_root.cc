#include "tenfold/server/engine/data_root.h"

#include "tenfold/core/status.h"

namespace tenfold::server {
namespace {

namespace fs = std::filesystem;

bool IsBeneath(const fs::path& path, const fs::path& root) {
  const fs::path relative = path.lexically_normal().lexically_relative(root.lexically_normal());
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

absl::StatusOr<DataRoot> DataRoot::Open(const std::string& folder) {
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  if (error || !fs::is_directory(real, error)) {
    return Invalid("--data-root ", Quote(folder), " is not a folder");
  }
  return DataRoot(fs::absolute(folder), real);
}

absl::StatusOr<PinnedPath> DataRoot::Resolve(const std::string& path) const {
  const auto refuse = [] { return absl::PermissionDeniedError("it is outside the data root"); };
  const fs::path whole = real_ / path;
  if (!IsBeneath(whole, real_) && !IsBeneath(whole, given_)) return refuse();
  // Asking where the pinned file is leaves no time in which to swap a link.
  absl::StatusOr<PinnedPath> pinned = PinnedPath::Of(whole);
  std::error_code error;
  const fs::path real =
      pinned.ok() ? fs::read_symlink(pinned->path(), error) : fs::weakly_canonical(whole, error);
  if (error || !IsBeneath(real, real_)) return refuse();
  return pinned;
}

}  // namespace tenfold::server
