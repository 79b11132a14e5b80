// Slices whose keys one thread holds in its caches.

#include "tenfold/kernels/cpu/order/key_loader.h"
#include "tenfold/kernels/cpu/order/select.h"
#include "tenfold/kernels/cpu/order/selector.h"
#include "tenfold/kernels/cpu/order/whole_groups.h"
#include "tenfold/kernels/cpu/order/writer.h"

namespace tenfold::cpu {
namespace {

// A sort costs about as much as this many selections, or as each further one among this many keys.
constexpr size_t kMostSelected = 4;
constexpr int64_t kKeysPerSelection = 128;

template <class Key>
class ResidentSlices {
 public:
  ResidentSlices(const OrderTask& task, Scratch& scratch)
      : task_(task),
        count_(task.plan.slice_count),
        // Slices a power of two apart would all be written through one set of the cache.
        pitch_(count_ % 256 == 0 && task.chunks.count() > 1 ? count_ + 16 : count_),
        sorts_(count_ <= kKeysPerSelection * (task.picks() - 1) ||
               task.selection.Sorts(kMostSelected)),
        loader_(task, scratch),
        writer_(task, scratch),
        keys_(loader_.Take(task, task.groups.capacity() * pitch_, scratch)),
        buffers_{loader_.Take(task, count_, scratch).keys,
                 loader_.Take(task, count_, scratch).keys},
        choices_(TakeChoices(task, scratch)) {}
  void Prepare() {}

  absl::Status Choose(const Box& group) {
    for (int64_t i = 0; i < task_.chunks.count(); ++i) {
      const Box chunk = task_.chunks.At(i);
      TENFOLD_RETURN_IF_ERROR(loader_.Load(group, chunk, keys_.After(chunk.first, 0), pitch_));
    }
    for (int64_t i = 0; i < group.cells; ++i) {
      const Run<Key> slice = keys_.After(i * pitch_, count_);
      order::Choice* const choices = choices_ + i * task_.picks();
      FindKeys(slice, choices);
      for (int64_t p = 0; task_.locates && p < task_.picks(); ++p) Locate(slice, choices[p]);
    }
    return writer_.Write(group, choices_);
  }

 private:
  void FindKeys(const Run<Key>& slice, order::Choice* choices) {
    const order::Census census = slice.TakeCensus(kernels_, task_.kind);
    if (sorts_) {
      std::copy_n(slice.keys, count_, buffers_[0]);
      selector_.Sort(buffers_[0], count_);
      return ChooseFromSorted(task_.selection.picks, census, buffers_[0], choices);
    }
    for (const Pick& pick : task_.selection.picks) {
      order::Choice& choice = *choices++;
      order::Aim(pick, census, choice);
      selector_.Finish({&choice, 0, choice.ends()}, slice.keys, count_, buffers_);
    }
  }

  void Locate(const Run<Key>& slice, order::Choice& choice) const {
    for (int end = choice.ends(); end-- > 0;) {
      const auto key = static_cast<Key>(choice.key[end]);
      const Around around = slice.CountAround(kernels_, key);
      choice.position[end] = slice.Find(kernels_, key, choice.rank[end] - around.below);
      choice.ties = around.through - around.below;
    }
  }

  const OrderTask& task_;
  const KeyKernels<Key>& kernels_ = BestKeyKernels(Key());
  const int64_t count_;
  const int64_t pitch_;
  const bool sorts_;
  KeyLoader<Key> loader_;
  ChoiceWriter writer_;
  Selector<Key> selector_;
  Run<Key> keys_;
  std::array<Key*, 2> buffers_;
  order::Choice* choices_;
};

}  // namespace

absl::Status SelectResident(const OrderTask& task) {
  return ChooseInWholeGroups<ResidentSlices>(task);
}

}  // namespace tenfold::cpu
