#pragma once

#include <cstdint>
#include <cstdio>
#include <ctime>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace tenfold {

using FileHandle = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// Stays with the file or folder that a path led to, whatever happens to that path. It opens
// nothing, so a pipe or a device notices nothing.
class PinnedPath {
 public:
  static absl::StatusOr<PinnedPath> Of(const std::string& path);
  PinnedPath(PinnedPath&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~PinnedPath();

  // A link to it, for as long as this lives.
  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  explicit PinnedPath(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

// A regular file, open for reading. Errors do not repeat its path.
class InputFile {
 public:
  // `path` is only what to call it.
  static absl::StatusOr<InputFile> Open(const PinnedPath& pinned, std::string path);

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }
  // ABORTED if it has been written since it was opened.
  absl::Status CheckUnchanged() const;
  // Fewer bytes if it is shorter.
  absl::StatusOr<std::string> ReadStart(int64_t bytes) const;
  // Fills all of `out`.
  absl::Status ReadAt(int64_t offset, std::span<char> out) const;

 private:
  InputFile(FileHandle file, std::string path, int64_t size, timespec written)
      : file_(std::move(file)), path_(std::move(path)), size_(size), written_(written) {}

  FileHandle file_;
  std::string path_;
  int64_t size_;
  timespec written_;
};

// The whole of a file of up to 1 MiB, such as a certificate.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path);

// Whether `path` ends in `extension`, in any case.
bool HasExtension(const std::string& path, const char* extension);

}  // namespace tenfold
