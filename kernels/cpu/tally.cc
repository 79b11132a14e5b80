#include "tenfold/kernels/cpu/tally.h"

#include <atomic>

#include "tenfold/kernels/cpu/boxes.h"
#include "tenfold/kernels/cpu/slot_kernels.h"
#include "tenfold/kernels/cpu/workers.h"

namespace tenfold::cpu {
namespace {

constexpr int64_t kTileElements = 2048;
constexpr int64_t kPieceElements = 1 << 17;
// A thread's counts fit the second cache, but columns are read at least a cache line at a time.
constexpr int64_t kCachedCounts = 1 << 16;
constexpr int64_t kLeastColumns = 16;
// Neighbours often share a slot, and would wait for one another's count.
constexpr int64_t kCopiesOfOneSlice = 4;

SlotFinder FinderFor(const std::vector<double>& thresholds) {
  const auto count = static_cast<int32_t>(thresholds.size());
  SlotFinder finder{thresholds.data(), count, thresholds[0],
                    (count - 1) / (thresholds.back() - thresholds[0]), true};
  for (int32_t i = 0; i < count; ++i) finder.even &= finder.Nearest(thresholds[i]) == i;
  return finder;
}

struct TallyTask {
  TallyTask(const Plan& plan, const Inputs& inputs, const std::vector<double>& thresholds)
      : plan(plan),
        inputs(inputs),
        finder(FinderFor(thresholds)),
        slots(finder.count + 1),
        columns(!plan.axes.empty() && !plan.axes.back().reduced),
        groups(KeptAxes(plan),
               columns ? std::clamp(kCachedCounts / slots, kLeastColumns, kTileElements / 4)
                       : std::max<int64_t>(
                             1, std::min(kCachedCounts / slots, kTileElements / plan.slice_count))),
        chunks(SliceAxes(plan, /*by_position=*/false), kTileElements / groups.capacity()),
        copies(groups.capacity() == 1 && plan.slice_count > 64 * slots ? kCopiesOfOneSlice : 1) {}

  const Plan& plan;
  const Inputs& inputs;
  const SlotFinder finder;
  const int64_t slots;
  const bool columns;
  const Boxes groups, chunks;
  const int64_t copies;
};

// Counts a group's chunks in its own memory, and then adds them to the shared counts.
class Tallier {
 public:
  Tallier(const TallyTask& task, Scratch& scratch)
      : task_(task),
        reader_(task.plan.recipe.signature, task.inputs, task.groups, task.chunks, scratch),
        offsets_(reinterpret_cast<int32_t*>(scratch.Take(kTileElements))),
        counts_(reinterpret_cast<uint32_t*>(
            scratch.Take(CeilDiv(task.groups.capacity() * task.copies * task.slots, 2)))) {}
  void Prepare() {}

  absl::Status Count(const Box& group, int64_t first_chunk, int64_t end_chunk, int64_t* totals) {
    const int64_t slots = task_.slots;
    std::fill_n(counts_, group.cells * task_.copies * slots, 0);
    Box chunk = task_.chunks.At(first_chunk);
    for (int64_t index = first_chunk; index < end_chunk; ++index) {
      const Box next = task_.chunks.At((index + 1) % task_.chunks.count());
      const int64_t ahead =
          (next.origin[kInput] - chunk.origin[kInput]) * SizeOf(task_.inputs.input.dtype);
      TENFOLD_ASSIGN_OR_RETURN(const BoxReader::Elements dense,
                               reader_.Read(group, chunk, task_.columns, DType::kFloat64, ahead));
      PlaceElements(group.cells, chunk.cells);
      CountSlots(task_.finder, reinterpret_cast<const double*>(dense.values.data), dense.mask,
                 offsets_, group.cells * chunk.cells, counts_);
      chunk = next;
    }
    const bool shared = end_chunk - first_chunk < task_.chunks.count();
    for (int64_t row = 0; row < group.cells * task_.copies; ++row) {
      const Box slice = task_.groups.CellAt(group.first + row / task_.copies);
      int64_t* const to = totals + slice.origin[kResult] * slots;
      const uint32_t* const from = counts_ + row * slots;
      for (int64_t slot = 0; slot < slots; ++slot) {
        if (!shared) {
          to[slot] += from[slot];
        } else if (from[slot] > 0) {
          std::atomic_ref(to[slot]).fetch_add(from[slot], std::memory_order_relaxed);
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  // Points each element of a tile to its slice's counts.
  void PlaceElements(int64_t slices, int64_t steps) {
    if (std::exchange(shape_, {slices, steps}) == std::pair(slices, steps)) return;
    for (int64_t slice = 0; slice < slices; ++slice) {
      for (int64_t step = 0; step < steps; ++step) {
        const int64_t row = slice + (step & (task_.copies - 1));
        offsets_[task_.columns ? step * slices + slice : slice * steps + step] =
            static_cast<int32_t>(row * task_.slots);
      }
    }
  }

  const TallyTask& task_;
  BoxReader reader_;
  int32_t* offsets_;
  uint32_t* counts_;
  std::pair<int64_t, int64_t> shape_ = {};
};

}  // namespace

absl::Status Tally(const Context& context, const Plan& plan, const Inputs& inputs,
                   const std::vector<double>& thresholds, int64_t* counts) {
  const TallyTask task(plan, inputs, thresholds);
  const int64_t groups = task.groups.count();
  const int64_t chunks = task.chunks.count();
  // A part of a group has enough elements to repay the adding of its counts.
  const int64_t part_steps = std::max(kPieceElements / task.groups.capacity(), 32 * task.slots);
  const int64_t part_chunks = std::min(chunks, CeilDiv(part_steps, task.chunks.capacity()));
  const int64_t parts = groups * CeilDiv(chunks, part_chunks);
  const int64_t part_work =
      task.groups.capacity() * (part_chunks * task.chunks.capacity() + task.slots);
  const int64_t per_piece = CeilDiv(kPieceElements, part_work);
  Workers<Tallier, TallyTask> workers(context, task);
  return workers.Run(CeilDiv(parts, per_piece), [&](Tallier& tallier, int64_t piece) {
    for (int64_t part = piece * per_piece; part < std::min(parts, (piece + 1) * per_piece);
         ++part) {
      const int64_t first = part / groups * part_chunks;
      TENFOLD_RETURN_IF_ERROR(tallier.Count(task.groups.At(part % groups), first,
                                            std::min(chunks, first + part_chunks), counts));
    }
    return absl::OkStatus();
  });
}

}  // namespace tenfold::cpu
