#include "tenfold/core/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "tenfold/core/status.h"

namespace tenfold {

absl::StatusOr<InputFile> InputFile::Open(const std::string& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0) return absl::ErrnoToStatus(errno, "cannot open it");
  if (!S_ISREG(info.st_mode)) return Invalid("it is not a regular file");
  FileHandle file(std::fopen(path.c_str(), "rbe"), &std::fclose);
  if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot open it");
  return InputFile(std::move(file), info.st_size);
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
  TENFOLD_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  if (file.size() > 1 << 20) return Invalid("it has ", file.size(), " bytes; the limit is 1 MiB");
  std::string text(file.size(), '\0');
  TENFOLD_RETURN_IF_ERROR(file.ReadAt(0, text));
  return text;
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
