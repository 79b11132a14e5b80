#include "tenfold/server/engine/transfer.h"

#include <algorithm>

#include "tenfold/core/status.h"
#include "tenfold/kernels/cpu/copy.h"

namespace tenfold::server {
namespace {

constexpr int64_t kPieceElements = 1 << 17;

}  // namespace

absl::StatusOr<Tensor> Contiguous(const Context& context, const Tensor& tensor) {
  const int64_t bytes = SizeOf(tensor.dtype);
  if (tensor.layout.IsRowMajor() && tensor.layout.offset * bytes % 8 == 0) return tensor;
  TENFOLD_ASSIGN_OR_RETURN(Tensor copy, AllocateTensor(context.allocator, tensor.type()));
  const int64_t count = tensor.layout.count();
  TENFOLD_RETURN_IF_ERROR(context.ForEachPiece(CeilDiv(count, kPieceElements), [&](int64_t piece) {
    const int64_t first = piece * kPieceElements;
    cpu::ReadElements(RefOf(tensor), first, std::min(kPieceElements, count - first),
                      copy.first() + first * bytes);
    return absl::OkStatus();
  }));
  return copy;
}

void WriteInto(ThreadPool& pool, const Tensor& from, const Tensor& view) {
  const int64_t count = from.layout.count();
  pool.Run(CeilDiv(count, kPieceElements), [&](int64_t piece) {
    const int64_t first = piece * kPieceElements;
    cpu::WriteElements(from.first() + first * SizeOf(from.dtype), first,
                       std::min(kPieceElements, count - first), RefOf(view));
  });
  ++view.storage->version;
}

absl::Status ChunkReader::Next(int64_t max_bytes, std::string& chunk) {
  const int64_t count = std::min(max_bytes / SizeOf(tensor_.dtype), tensor_.layout.count() - next_);
  chunk.resize(count * SizeOf(tensor_.dtype));
  const std::shared_lock lock(tensor_.storage->mutex);
  if (next_ == 0) version_ = tensor_.storage->version;
  if (tensor_.storage->version != version_) {
    return absl::AbortedError("the tensor was written during its download");
  }
  cpu::ReadElements(RefOf(tensor_), next_, count, reinterpret_cast<std::byte*>(chunk.data()));
  next_ += count;
  return absl::OkStatus();
}

}  // namespace tenfold::server
