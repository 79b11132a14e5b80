#include "tenfold/server/store/tensor.h"

#include <algorithm>

#include "tenfold/core/status.h"

namespace tenfold::server {

absl::StatusOr<Tensor> AllocateTensor(const Context& context, Device& device,
                                      const TensorType& type) {
  auto storage = std::make_shared<Storage>();
  storage->device = &device;
  storage->bytes = type.bytes();
  TENFOLD_ASSIGN_OR_RETURN(storage->buffer, context.Allocate(device.memory(), storage->bytes));
  return Tensor{std::move(storage), type.dtype, Layout::RowMajor(type.shape)};
}

absl::StatusOr<Tensor> ViewOf(Tensor tensor, Layout layout) {
  TENFOLD_RETURN_IF_ERROR(layout.CheckFits(tensor.storage->bytes / SizeOf(tensor.dtype)));
  // A stride that is never stepped along is unchecked, and could overflow later arithmetic.
  for (int64_t& stride : layout.strides) stride = std::min(stride, kMaxElements);
  if (layout.count() == 0) layout = Layout::RowMajor(layout.shape);
  tensor.layout = std::move(layout);
  return tensor;
}

absl::InlinedVector<const Tensor*, 4> Arguments::All() const {
  absl::InlinedVector<const Tensor*, 4> all = {&input};
  for (const std::optional<Tensor>* operand : {&where, &weights, &minus}) {
    if (operand->has_value()) all.push_back(&**operand);
  }
  return all;
}

void StorageLock::Acquire() {
  // Descending, so that a storage's write comes before its reads and survives them.
  std::sort(wanted_.begin(), wanted_.end(), std::greater<>());
  wanted_.erase(std::unique(wanted_.begin(), wanted_.end(),
                            [](const auto& a, const auto& b) { return a.first == b.first; }),
                wanted_.end());
  for (const auto& [storage, writes] : wanted_) {
    writes ? storage->mutex.lock() : storage->mutex.lock_shared();
  }
  held_ = true;
}

StorageLock::~StorageLock() {
  if (!held_) return;
  for (const auto& [storage, writes] : wanted_) {
    writes ? storage->mutex.unlock() : storage->mutex.unlock_shared();
  }
}

}  // namespace tenfold::server
