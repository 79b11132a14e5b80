// A slice to each SIMD lane. Counting the keys before each gives its place in a stable sort, and so
// indices as well as values.

#include "tenfold/kernels/cpu/order/key_loader.h"
#include "tenfold/kernels/cpu/order/select.h"
#include "tenfold/kernels/cpu/order/whole_groups.h"
#include "tenfold/kernels/cpu/order/writer.h"

namespace tenfold::cpu {
namespace {

template <class Key>
class ShortSlices {
 public:
  ShortSlices(const OrderTask& task, Scratch& scratch)
      : task_(task),
        loader_(task, scratch),
        writer_(task, scratch),
        tile_(loader_.Take(task, task.groups.capacity() * task.plan.slice_count, scratch)),
        ranks_(loader_.Take(task, tile_.count, scratch).keys),
        choices_(TakeChoices(task, scratch)) {
    for (Key** row : {&numbers_, &counts_, &wanted_[0], &wanted_[1], &keys_, &steps_}) {
      *row = loader_.Take(task, task.groups.capacity(), scratch).keys;
    }
  }
  void Prepare() {}

  absl::Status Choose(const Box& group) {
    TENFOLD_RETURN_IF_ERROR(loader_.Load(group, task_.chunks.At(0), tile_, 0));
    const Lanes lanes{tile_.keys, task_.plan.slice_count, group.cells};
    const int64_t keys = lanes.steps * lanes.slices;
    const order::Census census = tile_.After(0, keys).TakeCensus(kernels_, task_.kind);
    alike_ = census.count - census.nans == keys;
    if (!alike_) {
      std::fill_n(keys_, lanes.slices, order::kNanKey<Key>);
      kernels_.count_lanes(lanes, keys_, numbers_, counts_);
    } else {
      std::fill_n(numbers_, lanes.slices, lanes.steps);
      std::fill_n(counts_, lanes.slices, lanes.steps);
    }
    kernels_.rank_lanes(lanes, ranks_);
    order::Choice* choices = choices_;
    for (const Pick& pick : task_.selection.picks) Take(lanes, pick, choices++);
    return writer_.Write(group, choices_);
  }

 private:
  using Lanes = typename KeyKernels<Key>::Lanes;

  // The pick is a copy, so that the compiler knows that no store changes it.
  void Take(const Lanes& lanes, const Pick pick, order::Choice* choices) {  // NOLINT(performance-*)
    const int64_t pitch = task_.picks();
    const int64_t slices = lanes.slices;
    const bool is_mode = pick.statistic == Statistic::kMode;
    if (is_mode) kernels_.mode_lanes(lanes, counts_, wanted_[0]);
    bool has_second = false;
    const auto aim = [&](auto aim_one) {
      for (int64_t i = 0; i < slices; ++i) {
        order::Choice& choice = choices[i * pitch];
        aim_one(i, choice);
        wanted_[0][i] = static_cast<Key>(choice.rank[0]);
        wanted_[1][i] = static_cast<Key>(choice.rank[1]);
        has_second |= choice.weight > 0;
      }
    };
    if (alike_ && !is_mode) {
      order::Choice alike{};
      order::Aim(pick, {lanes.steps, 0}, alike);
      aim([alike](int64_t, order::Choice& choice) {
        choice.rank[0] = alike.rank[0];
        choice.rank[1] = alike.rank[1];
        choice.weight = alike.weight;
      });
    } else {
      aim([&](int64_t i, order::Choice& choice) {
        order::Aim(pick, {counts_[i], counts_[i] - numbers_[i]}, choice);
        if (is_mode) choice.rank[0] = choice.rank[1] = wanted_[0][i];
      });
    }
    for (int end = has_second ? 1 : 0; end >= 0; --end) {
      kernels_.take_lanes(lanes, ranks_, wanted_[end], keys_, steps_);
      for (int64_t i = 0; i < slices; ++i) {
        choices[i * pitch].key[end] = keys_[i];
        choices[i * pitch].position[end] = steps_[i];
      }
    }
    if (pick.tied_state == nullptr) return;
    kernels_.count_lanes(lanes, keys_, wanted_[0], wanted_[1]);
    for (int64_t i = 0; i < slices; ++i) choices[i * pitch].ties = wanted_[1][i] - wanted_[0][i];
  }

  const OrderTask& task_;
  const KeyKernels<Key>& kernels_ = BestKeyKernels(Key());
  KeyLoader<Key> loader_;
  ChoiceWriter writer_;
  Run<Key> tile_;
  bool alike_ = false;  // No slice of the tile has a NaN or a masked element.
  Key* ranks_;
  order::Choice* choices_;
  // One for each slice.
  Key *numbers_, *counts_, *wanted_[2], *keys_, *steps_;
};

}  // namespace

absl::Status SelectShort(const OrderTask& task) { return ChooseInWholeGroups<ShortSlices>(task); }

}  // namespace tenfold::cpu
