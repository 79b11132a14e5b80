#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "tenfold/core/file.h"

namespace tenfold {

// A file that takes its path's place on Commit, whole, and otherwise leaves no trace.
class OutputFile {
 public:
  static absl::StatusOr<OutputFile> Create(const std::string& path);
  OutputFile(OutputFile&& other) noexcept;
  ~OutputFile();

  absl::Status Write(std::string_view bytes);

  // All of the files take their places, or none. An error names its file.
  static absl::Status Commit(std::span<OutputFile> files);

 private:
  OutputFile(FileHandle file, std::string path, std::string temporary)
      : file_(std::move(file)), path_(std::move(path)), temporary_(std::move(temporary)) {}

  absl::Status Close();

  FileHandle file_;
  std::string path_;
  std::string temporary_;  // Empty once it has become `path_`.
};

}  // namespace tenfold
