#include "tenfold/core/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "tenfold/core/status.h"

namespace tenfold {

absl::StatusOr<PinnedPath> PinnedPath::Of(const std::string& path) {
  if (path.find('\0') != std::string::npos) return Invalid("a path has no zero bytes");
  const int descriptor = open(path.c_str(), O_PATH | O_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open it");
  return PinnedPath(descriptor);
}

PinnedPath::~PinnedPath() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<InputFile> InputFile::Open(const PinnedPath& pinned, std::string path) {
  struct stat info {};
  if (stat(pinned.path().c_str(), &info) != 0) return absl::ErrnoToStatus(errno, "cannot open it");
  if (!S_ISREG(info.st_mode)) return Invalid("it is not a regular file");
  FileHandle file(std::fopen(pinned.path().c_str(), "rbe"), &std::fclose);
  if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot open it");
  return InputFile(std::move(file), std::move(path), info.st_size, info.st_mtim);
}

absl::Status InputFile::CheckUnchanged() const {
  struct stat info {};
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

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path) {
  struct stat info {};
  const bool exists = stat(path.c_str(), &info) == 0;
  if (exists && !S_ISREG(info.st_mode)) return Invalid("it is not a regular file");
  if (!exists && std::filesystem::is_symlink(path)) return Invalid("it is a link to nothing");
  std::string target = exists ? std::filesystem::canonical(path).string() : path;
  std::string temporary = absl::StrCat(target, ".", getpid(), ".partial");
  FileHandle file(std::fopen(temporary.c_str(), "wbxe"), &std::fclose);
  if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot write it");
  if (exists) fchmod(fileno(file.get()), info.st_mode & ACCESSPERMS);
  return OutputFile(std::move(file), std::move(target), std::move(temporary));
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::remove(temporary_.c_str());
}

absl::Status OutputFile::Write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size())
    return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write it");
}

absl::Status OutputFile::Commit() {
  if (std::fflush(file_.get()) != 0 || std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot write it");
  }
  file_.reset();
  return absl::OkStatus();
}

}  // namespace tenfold
