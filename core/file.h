#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tenfold {

using FileHandle = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// A regular file, open for reading. Errors do not repeat its path.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const std::string& path);

  int64_t size() const { return size_; }
  // Fills all of `out`.
  absl::Status ReadAt(int64_t offset, std::span<char> out) const;

 private:
  InputFile(FileHandle file, int64_t size) : file_(std::move(file)), size_(size) {}

  FileHandle file_;
  int64_t size_;
};

// The whole of a file of up to 1 MiB, such as a certificate.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path);

// A file that takes its path's place on Commit, whole, and otherwise leaves no trace.
class OutputFile {
 public:
  static absl::StatusOr<OutputFile> Create(const std::string& path);
  OutputFile(OutputFile&&) = default;
  ~OutputFile();

  absl::Status Write(std::string_view bytes);
  absl::Status Commit();

 private:
  OutputFile(FileHandle file, std::string path, std::string temporary)
      : file_(std::move(file)), path_(std::move(path)), temporary_(std::move(temporary)) {}

  FileHandle file_;
  std::string path_;
  std::string temporary_;
};

}  // namespace tenfold
