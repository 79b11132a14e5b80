#include "tenfold/server/engine/transfer.h"

#include <algorithm>

#include "tenfold/core/status.h"

namespace tenfold::server {

absl::StatusOr<Tensor> CopyTo(const Context& context, const Tensor& tensor, Device& device) {
  TENFOLD_ASSIGN_OR_RETURN(Tensor copy, AllocateTensor(context, device, tensor.type()));
  if (&tensor.device() == &device) {
    TENFOLD_RETURN_IF_ERROR(device.Gather(context, RefOf(tensor), copy.first()));
    return copy;
  }
  constexpr int64_t kChunkBytes = 2 << 20;
  const int64_t size = SizeOf(tensor.dtype);
  const int64_t bytes = copy.storage->bytes;
  TENFOLD_ASSIGN_OR_RETURN(const Buffer chunk, context.Allocate(std::min(kChunkBytes, bytes)));
  for (int64_t at = 0; at < bytes; at += kChunkBytes) {
    const int64_t length = std::min(kChunkBytes, bytes - at);
    TENFOLD_RETURN_IF_ERROR(context.CheckCancelled());
    TENFOLD_RETURN_IF_ERROR(
        tensor.device().CopyOut(context, RefOf(tensor), at / size, length / size, chunk.get()));
    TENFOLD_RETURN_IF_ERROR(device.CopyIn(chunk.get(), length, copy.first() + at));
  }
  return copy;
}

absl::StatusOr<Tensor> Contiguous(const Context& context, const Tensor& tensor, Device& device) {
  const bool aligned = tensor.layout.offset * SizeOf(tensor.dtype) % 8 == 0;
  if (&tensor.device() == &device && tensor.layout.IsRowMajor() && aligned) return tensor;
  return CopyTo(context, tensor, device);
}

absl::Status WriteInto(const Context& context, const Tensor& from, const Tensor& view) {
  ++view.storage->version;
  return view.device().Scatter(context, from.first(), RefOf(view));
}

absl::Status ChunkReader::Next(int64_t max_bytes, std::string& chunk) {
  const int64_t count = std::min(max_bytes / SizeOf(tensor_.dtype), tensor_.layout.count() - next_);
  chunk.resize(count * SizeOf(tensor_.dtype));
  const std::shared_lock lock(tensor_.storage->mutex);
  if (next_ == 0) version_ = tensor_.storage->version;
  if (tensor_.storage->version != version_) {
    return absl::AbortedError("the tensor was written during its download");
  }
  TENFOLD_RETURN_IF_ERROR(
      tensor_.device().CopyOut(context_, RefOf(tensor_), next_, count, chunk.data()));
  next_ += count;
  return absl::OkStatus();
}

}  // namespace tenfold::server
