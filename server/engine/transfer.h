#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tenfold/server/store/tensor.h"

// Copies into and out of tensors.
namespace tenfold::server {

inline TensorRef RefOf(const Tensor& tensor) {
  return {tensor.storage->buffer.get(), tensor.dtype, tensor.layout};
}

// A row-major copy on any device. Needs a read lock.
absl::StatusOr<Tensor> CopyTo(const Context& context, const Tensor& tensor, Device& device);

// The tensor itself if it is on `device`, is row-major and starts on a whole word, else a copy.
// Needs a read lock.
absl::StatusOr<Tensor> Contiguous(const Context& context, const Tensor& tensor, Device& device);

// Writes a row-major tensor into a view of its type and device. Needs a write lock on `view`.
absl::Status WriteInto(const Context& context, const Tensor& from, const Tensor& view);

// Reads a tensor chunk by chunk. It holds no lock between chunks, so a slow client blocks nobody.
class ChunkReader {
 public:
  ChunkReader(const Context& context, Tensor tensor)
      : context_(context), tensor_(std::move(tensor)) {}

  bool done() const { return next_ == tensor_.layout.count(); }
  // ABORTED if the storage has been written since the first chunk.
  absl::Status Next(int64_t max_bytes, std::string& chunk);

 private:
  const Context& context_;
  Tensor tensor_;
  uint64_t version_ = 0;
  int64_t next_ = 0;
};

}  // namespace tenfold::server
