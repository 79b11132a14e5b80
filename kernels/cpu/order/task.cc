#include "tenfold/kernels/cpu/order/task.h"

#include <algorithm>

#include "tenfold/kernels/ops/order.h"

namespace tenfold::cpu {
namespace {

// Ranking a short slice compares all its pairs.
constexpr int64_t kLongestShort = 48;
constexpr int64_t kLongestResident = 1 << 18;
constexpr int64_t kMostResidentKeys = 1 << 20;
// Columns are taken at least a cache line at a time, and more while their keys are few.
constexpr int64_t kLeastColumns = 16;
constexpr int64_t kCachedKeys = 1 << 15;
constexpr int64_t kTileKeys = 1 << 12;
constexpr int64_t kMostChoices = 1 << 9;

}  // namespace

OrderTask::OrderTask(const Context& context, const Plan& plan, const Inputs& inputs,
                     const Selection& selection)
    : context(context),
      plan(plan),
      inputs(inputs),
      selection(selection),
      kind(plan.recipe.keys),
      locates(selection.Locates()),
      keeps_mask(inputs.where && !order::IsFloating(kind)) {
  const int64_t n = plan.slice_count;
  const bool columns = !plan.axes.empty() && !plan.axes.back().reduced;
  const int64_t wanted = columns ? std::max(kLeastColumns, kCachedKeys / n) : kTileKeys / n;
  const int64_t most = std::max(kMostChoices / picks(), columns ? kLeastColumns : 1);
  const bool is_short = n <= kLongestShort && !keeps_mask;
  groups = Boxes(KeptAxes(plan), std::clamp<int64_t>(is_short ? kTileKeys / n : wanted, 1, most));
  const bool fits = n <= kLongestResident && n * groups.capacity() <= kMostResidentKeys;
  length = is_short ? Length::kShort : fits ? Length::kResident : Length::kLong;
  // A long pass has bookkeeping for each slice of each chunk.
  const int64_t tile = length == Length::kLong && columns ? 4 * kTileKeys : kTileKeys;
  chunks = Boxes(SliceAxes(plan, /*by_position=*/locates), tile / groups.capacity());
}

}  // namespace tenfold::cpu
