#include "pipe.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <vector>

#include "tenfold/core/status.h"

namespace tenfold::cli {

bool IsPipe(const std::string& path) {
  std::error_code ignored;
  return path == "-" || std::filesystem::is_fifo(path, ignored);
}

absl::StatusOr<FileHandle> Drain(const std::string& path) {
  const auto failure = [&] { return absl::ErrnoToStatus(errno, "cannot copy " + Quote(path)); };
  const FileHandle pipe(
      path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"), std::fclose);
  if (pipe == nullptr) return failure();
  if (isatty(fileno(pipe.get())) != 0) return Invalid("'-' is standard input, which is a terminal");
  FileHandle copy(std::tmpfile(), std::fclose);
  if (copy == nullptr) return failure();
  std::vector<char> chunk(1 << 20);
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), pipe.get())) {
    if (std::fwrite(chunk.data(), 1, count, copy.get()) != count) return failure();
  }
  if (std::ferror(pipe.get()) != 0 || std::fflush(copy.get()) != 0) return failure();
  return copy;
}

}  // namespace tenfold::cli
