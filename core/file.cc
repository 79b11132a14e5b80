#include "tenfold/core/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/match.h"
#include "tenfold/core/status.h"

namespace tenfold {

absl::StatusOr<PinnedPath> PinnedPath::Of(const std::string& path) {
  if (path.contains('\0')) return Invalid("a path has no zero bytes");
  const int descriptor = open(path.c_str(), O_PATH | O_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open it");
  return PinnedPath(descriptor);
}

PinnedPath::~PinnedPath() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<InputFile> InputFile::Open(const PinnedPath& pinned, std::string path) {
  struct stat info{};
  if (stat(pinned.path().c_str(), &info) != 0) return absl::ErrnoToStatus(errno, "cannot open it");
  if (!S_ISREG(info.st_mode)) return Invalid("it is not a regular file");
  FileHandle file(std::fopen(pinned.path().c_str(), "rbe"), &std::fclose);
  if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot open it");
  return InputFile(std::move(file), std::move(path), info.st_size, info.st_mtim);
}

absl::Status InputFile::CheckUnchanged() const {
  struct stat info{};
  if (fstat(fileno(file_.get()), &info) == 0 && info.st_size == size_ &&
      info.st_mtim.tv_sec == written_.tv_sec && info.st_mtim.tv_nsec == written_.tv_nsec) {
    return absl::OkStatus();
  }
  return absl::AbortedError("it was written while it was being read");
}

absl::StatusOr<std::string> InputFile::ReadStart(int64_t bytes) const {
  std::string start(std::min(bytes, size_), '\0');
  TENFOLD_RETURN_IF_ERROR(ReadAt(0, start));
  return start;
}

absl::Status InputFile::ReadAt(int64_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(fileno(file_.get()), out.data(), out.size(), offset);
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot read it");
    if (count == 0) return Invalid("it is truncated: it ends at byte ", offset);
    offset += count;
    out = out.subspan(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  TENFOLD_ASSIGN_OR_RETURN(const PinnedPath pinned, PinnedPath::Of(path));
  TENFOLD_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(pinned, path));
  if (file.size() > 1 << 20) return Invalid("it has ", file.size(), " bytes; the limit is 1 MiB");
  return file.ReadStart(file.size());
}

bool HasExtension(const std::string& path, const char* extension) {
  return absl::EndsWithIgnoreCase(path, extension);
}

}  // namespace tenfold
