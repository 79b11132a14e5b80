#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tenfold/core/file.h"
#include "tenfold/core/reduction.h"

namespace tenfold {

// A tensor in a file, whose size has been checked against it. Thread-safe.
struct StoredTensor {
  std::string name;
  TensorType type;
  // The file's word for a dtype that Tenfold lacks. Of `type`, only the shape then holds.
  std::string unknown_dtype = {};
  bool is_whole_file = false;  // And so has its name from that file.
  bool column_major = false;
  bool big_endian = false;
  std::shared_ptr<const InputFile> file = {};
  int64_t offset = 0;
  size_t prefix_length = 0;  // Of the part of `name` that is a folder's, and not in the file.

  absl::Status CheckDType() const;
  // Reads whole elements from `first_byte` of the data on, as little-endian.
  absl::Status Read(int64_t first_byte, std::span<char> out) const;
};

using Metadata = std::map<std::string, std::string>;

struct Checkpoint {
  std::vector<StoredTensor> tensors;  // In the order of their data.
  Metadata metadata = {};
};

// Says what a file that is not a `wanted` is instead.
absl::Status NotA(const char* wanted, const InputFile& file);

}  // namespace tenfold
