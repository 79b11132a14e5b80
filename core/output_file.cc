#include "tenfold/core/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <format>
#include <random>
#include <vector>

#include "tenfold/core/status.h"

namespace tenfold {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite() { return absl::ErrnoToStatus(errno, "cannot write it"); }

// Random, so that what a killed process has left is in nobody's way.
std::string TemporaryBeside(fs::path path) {
  std::random_device random;
  return path.replace_filename(std::format(".tenfold-{:08x}{:08x}.partial", random(), random()));
}

// A file that has been moved out of the way, until all the new ones are in place.
struct Displaced {
  std::string path;
  std::string kept_as;  // Empty if there was none.
};

}  // namespace

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path) {
  struct stat info{};
  const bool exists = stat(path.c_str(), &info) == 0;
  if (!exists && errno != ENOENT) return CannotWrite();
  if (exists && !S_ISREG(info.st_mode)) return Invalid("it is not a regular file");
  if (!exists && fs::is_symlink(path)) return Invalid("it is a link to nothing");
  std::string target = exists ? fs::canonical(path).string() : path;
  std::string temporary = TemporaryBeside(target);
  FileHandle file(std::fopen(temporary.c_str(), "wbxe"), &std::fclose);
  if (file == nullptr) return CannotWrite();
  if (exists) fchmod(fileno(file.get()), info.st_mode & ACCESSPERMS);
  return OutputFile(std::move(file), std::move(target), std::move(temporary));
}

OutputFile::OutputFile(OutputFile&& other) noexcept
    : OutputFile(std::move(other.file_), std::move(other.path_),
                 std::exchange(other.temporary_, "")) {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) std::remove(temporary_.c_str());
}

absl::Status OutputFile::Write(std::string_view bytes) {
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size();
  return written ? absl::OkStatus() : CannotWrite();
}

// A network file system or a quota may refuse the data only now.
absl::Status OutputFile::Close() {
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) return CannotWrite();
  return std::fclose(file_.release()) == 0 ? absl::OkStatus() : CannotWrite();
}

absl::Status OutputFile::Commit(std::span<OutputFile> files) {
  for (OutputFile& file : files) TENFOLD_RETURN_IF_ERROR(Within(Quote(file.path_), file.Close()));

  std::vector<Displaced> displaced;
  const auto put_in_place = [&](OutputFile& file) {
    // Nothing can fail after the last, which therefore needs no way back.
    if (&file != &files.back()) {
      const std::string kept_as = TemporaryBeside(file.path_);
      const bool existed = std::rename(file.path_.c_str(), kept_as.c_str()) == 0;
      if (!existed && errno != ENOENT) return CannotWrite();
      displaced.push_back({file.path_, existed ? kept_as : ""});
    }
    if (std::rename(file.temporary_.c_str(), file.path_.c_str()) != 0) return CannotWrite();
    file.temporary_.clear();
    return absl::OkStatus();
  };
  absl::Status status;
  for (OutputFile& file : files) {
    if (status.ok()) status = Within(Quote(file.path_), put_in_place(file));
  }
  for (const auto& [path, kept_as] : displaced) {
    if (status.ok()) {
      std::remove(kept_as.c_str());
    } else if (kept_as.empty()) {
      std::remove(path.c_str());
    } else {
      std::rename(kept_as.c_str(), path.c_str());
    }
  }
  return status;
}

}  // namespace tenfold
