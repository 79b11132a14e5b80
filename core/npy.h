#pragma once

#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "tenfold/core/file.h"
#include "tenfold/core/reduction.h"

namespace tenfold {

// A NumPy .npy file of format version 1, 2 or 3, whose size has been checked against its header.
class NpyReader {
 public:
  // The format cannot name bfloat16 and float8, and stores them as opaque items. `opaque` says
  // which dtype such items are.
  static absl::StatusOr<NpyReader> Open(const std::string& path, std::optional<DType> opaque = {});

  const TensorType& type() const { return type_; }
  bool column_major() const { return column_major_; }

  // Reads whole elements from `offset` bytes into the data, as little-endian.
  absl::Status Read(int64_t offset, std::span<char> out) const;

 private:
  explicit NpyReader(InputFile file) : file_(std::move(file)) {}

  absl::StatusOr<std::string> ReadHeader();
  absl::Status ParseHeader(const std::string& header, std::optional<DType> opaque);

  InputFile file_;
  TensorType type_;
  bool column_major_ = false;
  bool big_endian_ = false;
  int64_t data_offset_ = 0;
};

bool NpyCanName(DType dtype);

// What comes before the row-major data in a .npy file. The format must be able to name the dtype.
std::string NpyHeader(const TensorType& type);

}  // namespace tenfold
