#include "tenfold/server/engine/load.h"

#include <algorithm>

#include "tenfold/core/status.h"

namespace tenfold::server {
namespace {

// A huge page, so that no two threads wait for the same one to be cleared.
constexpr int64_t kPieceBytes = 2 << 20;

absl::Status ReadPiece(const Context& context, const StoredTensor& from, int64_t first,
                       const Tensor& to) {
  const size_t bytes = std::min(kPieceBytes, to.storage->bytes - first);
  if (&to.device().memory() == &context.allocator) {
    return from.Read(first, {reinterpret_cast<char*>(to.first() + first), bytes});
  }
  TENFOLD_ASSIGN_OR_RETURN(const Buffer chunk, context.Allocate(bytes));
  TENFOLD_RETURN_IF_ERROR(from.Read(first, {reinterpret_cast<char*>(chunk.get()), bytes}));
  return to.device().CopyIn(chunk.get(), bytes, to.first() + first);
}

}  // namespace

absl::StatusOr<std::map<std::string, Tensor>> Load(const Context& context,
                                                   const std::vector<StoredTensor>& stored,
                                                   Device& device) {
  std::map<std::string, Tensor> tensors;
  std::vector<int64_t> first_pieces = {0};
  for (const StoredTensor& one : stored) {
    if (const absl::Status status = one.CheckDType(); !status.ok()) {
      return Invalid(status.message(), "; include only the others");
    }
    absl::StatusOr<Tensor> tensor = AllocateTensor(context, device, one.type);
    if (!tensor.ok()) return Within(Quote(one.name), tensor.status());
    if (one.column_major) tensor->layout = Layout::ColumnMajor(one.type.shape);
    tensors[one.name] = *std::move(tensor);
    first_pieces.push_back(first_pieces.back() + CeilDiv(one.type.bytes(), kPieceBytes));
  }
  TENFOLD_RETURN_IF_ERROR(context.ForEachPiece(first_pieces.back(), [&](int64_t piece) {
    const auto first = std::ranges::upper_bound(first_pieces, piece) - 1;
    const StoredTensor& one = stored[first - first_pieces.begin()];
    return Within(Quote(one.file->path()),
                  ReadPiece(context, one, (piece - *first) * kPieceBytes, tensors.at(one.name)));
  }));
  const InputFile* checked = nullptr;
  for (const StoredTensor& one : stored) {
    if (std::exchange(checked, one.file.get()) == one.file.get()) continue;
    TENFOLD_RETURN_IF_ERROR(Within(Quote(checked->path()), checked->CheckUnchanged()));
  }
  return tensors;
}

}  // namespace tenfold::server
