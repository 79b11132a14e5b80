#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tenfold/kernels/plan/plan.h"
#include "tenfold/kernels/runtime/context.h"
#include "tenfold/server/store/tensor.h"

// Copies into and out of tensors.
namespace tenfold::server {

inline TensorRef RefOf(const Tensor& tensor) {
  return {tensor.storage->buffer.get(), tensor.dtype, tensor.layout};
}

// The tensor itself if it is row-major and starts on a whole word, else a copy. Needs a read lock.
absl::StatusOr<Tensor> Contiguous(const Context& context, const Tensor& tensor);

// Writes a row-major tensor into a view of its type. Cannot fail. Needs a write lock on `view`.
void WriteInto(ThreadPool& pool, const Tensor& from, const Tensor& view);

// Reads a tensor chunk by chunk. It holds no lock between chunks, so a slow client blocks nobody.
class ChunkReader {
 public:
  explicit ChunkReader(Tensor tensor) : tensor_(std::move(tensor)) {}

  bool done() const { return next_ == tensor_.layout.count(); }
  // ABORTED if the storage has been written since the first chunk.
  absl::Status Next(int64_t max_bytes, std::string& chunk);

 private:
  Tensor tensor_;
  uint64_t version_ = 0;
  int64_t next_ = 0;
};

}  // namespace tenfold::server
