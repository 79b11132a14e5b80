// The kernels of the histograms.

#include "tenfold/kernels/cuda/device_code/slices.cuh"

namespace tenfold::cuda {
namespace {

// Negative for an element that is masked or NaN.
TENFOLD_OP int SlotOf(const OrderArguments& a, const Item& item) {
  if (!item.valid || IsNanKey(a, item.key)) return -1;
  const double x = order::FloatOf(Signed(a, item.key), a.kind);
  int slot = 0;
  for (int left = a.threshold_count; left > 0;) {
    const int half = left / 2;
    const bool reaches = x >= a.thresholds[slot + half];
    slot += reaches ? half + 1 : 0;
    left = reaches ? left - half - 1 : half;
  }
  return slot;
}

TENFOLD_KERNEL(TallyShort) {
  if (ThreadOf(a) >= a.slices) return;
  const Slice slice(a, ThreadOf(a));
  uint64_t* const counts = a.counts + slice.result() * (a.threshold_count + 1);
  for (int position = 0; position < a.length; ++position) {
    if (const int slot = SlotOf(a, slice.At(position)); slot >= 0) ++counts[slot];
  }
}

TENFOLD_KERNEL(TallyPiece) {
  __shared__ unsigned near[kSharedSlots];
  const Piece piece(a);
  const Slice slice(a, piece.slice);
  const int slots = a.threshold_count + 1;
  const int shared_slots = slots <= kSharedSlots ? slots : 0;
  Counter* const counts = AsCounter(a.counts + slice.result() * slots);
  for (int i = threadIdx.x; i < shared_slots; i += kBlockThreads) near[i] = 0;
  __syncthreads();
  slice.ForEachIn(piece.number, [&](int64_t /*position*/, const Item& item) {
    const int slot = SlotOf(a, item);
    if (slot >= shared_slots) {
      atomicAdd(&counts[slot], Counter{1});
    } else if (slot >= 0) {
      atomicAdd(&near[slot], 1U);
    }
  });
  __syncthreads();
  for (int i = threadIdx.x; i < shared_slots; i += kBlockThreads) {
    if (near[i] > 0) atomicAdd(&counts[i], Counter{near[i]});
  }
}

}  // namespace

Kernel<OrderArguments> TallyKernel(bool is_short) { return is_short ? TallyShort : TallyPiece; }

}  // namespace tenfold::cuda
