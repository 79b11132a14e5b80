#pragma once

#include <algorithm>
#include <cstring>

#include "tenfold/core/status.h"
#include "tenfold/kernels/cpu/order/key_kernels.h"
#include "tenfold/kernels/cpu/order/task.h"
#include "tenfold/kernels/ops/order.h"

namespace tenfold::cpu {

// Some of one slice's keys, in order. `mask` is null unless the task keeps it.
template <class Key>
struct Run {
  Key* keys;
  std::byte* mask;
  int64_t count;

  Run After(int64_t offset, int64_t length) const {
    return {keys + offset, mask ? mask + offset : nullptr, length};
  }

  int64_t Masked() const { return mask ? std::count(mask, mask + count, std::byte{0}) : 0; }

  order::Census TakeCensus(const KeyKernels<Key>& kernels, KeyKind kind) const {
    if (!order::IsFloating(kind)) return {count - Masked(), 0};
    if (kernels.largest(keys, count) < order::kNanKey<Key>) return {count, 0};
    const Around nan = kernels.count(keys, count, order::kNanKey<Key>);
    return {nan.through, nan.through - nan.below};
  }

  Around CountAround(const KeyKernels<Key>& kernels, Key key) const {
    Around around = kernels.count(keys, count, key);
    if (key == order::kMaskedKey<Key>) around.through -= Masked();
    return around;
  }

  int64_t Find(const KeyKernels<Key>& kernels, Key key, int64_t nth) const {
    if (key != order::kMaskedKey<Key> || mask == nullptr) return kernels.find(keys, key, nth);
    int64_t i = 0;
    while (keys[i] != key || mask[i] == std::byte{0} || nth-- > 0) ++i;
    return i;
  }
};

// Reads one chunk of one group as keys. One per thread.
template <class Key>
class KeyLoader {
 public:
  KeyLoader(const OrderTask& task, Scratch& scratch)
      : task_(task),
        reader_(task.plan.recipe.signature, task.inputs, task.groups, task.chunks, scratch) {}

  // Room for `count` keys.
  static Run<Key> Take(const OrderTask& task, int64_t count, Scratch& scratch) {
    return {reinterpret_cast<Key*>(scratch.Take(CeilDiv(count * sizeof(Key), kWordBytes))),
            task.keeps_mask ? scratch.Take(CeilDiv(count, kWordBytes)) : nullptr, count};
  }

  void Prefetch(const Box& group, const Box& chunk) const {
    const TensorRef& input = task_.inputs.input;
    __builtin_prefetch(input.first() +
                       (group.origin[kInput] + chunk.origin[kInput]) * SizeOf(input.dtype));
  }

  // Slices go to `to`, `pitch` apart. Short ones go there as [step][slice]. The input
  // is prefetched `ahead` elements further on.
  absl::Status Load(const Box& group, const Box& chunk, const Run<Key>& to, int64_t pitch,
                    int64_t ahead = kLead) {
    const bool in_lanes = task_.length == OrderTask::Length::kShort;
    const DType dtype = TileDType(ElementOf(task_.kind), task_.kind == KeyKind::kUInt64);
    TENFOLD_ASSIGN_OR_RETURN(
        const BoxReader::Elements dense,
        reader_.Read(group, chunk, in_lanes, dtype, ahead * SizeOf(task_.inputs.input.dtype)));
    const int64_t runs = in_lanes || pitch == chunk.cells ? 1 : group.cells;
    const int64_t length = group.cells * chunk.cells / runs;
    for (int64_t i = 0; i < runs; ++i) {
      const std::byte* part = dense.mask ? dense.mask + i * length : nullptr;
      kernels_.encode(dense.values.data + i * length * sizeof(Key), dense.values.ahead, part,
                      length, task_.kind, to.keys + i * pitch);
      if (to.mask && part) std::memcpy(to.mask + i * pitch, part, length);
    }
    return absl::OkStatus();
  }

 private:
  // Chunks mostly follow one another in memory.
  static constexpr int64_t kLead = 4096;

  const OrderTask& task_;
  const KeyKernels<Key>& kernels_ = BestKeyKernels(Key());
  BoxReader reader_;
};

}  // namespace tenfold::cpu
