#include <algorithm>

#include "tenfold/kernels/cpu/folder.h"
#include "tenfold/kernels/cpu/reduce.h"
#include "tenfold/kernels/cpu/workers.h"
#include "tenfold/kernels/plan/op_table.h"

namespace tenfold::cpu {
namespace {

struct BackwardTask {
  Sweep sweep;
  std::byte* gradient;
  Terms terms;
  absl::InlinedVector<const FormulaKernels*, 2> kernels = {};    // Of each term.
  absl::InlinedVector<const FormulaKernels*, 2> shortcuts = {};  // Null, or with slopes no larger.
  const std::byte* states = nullptr;
  bool streams = false;
  size_t fetching_term = 0;  // The first that reads elements: it runs long enough to hide the wait.
};

// Writes the gradient of blocks. One per thread.
class Differentiator {
 public:
  Differentiator(const BackwardTask& task, Scratch& scratch)
      : task_(task),
        tiling_(task.sweep.tiling),
        lanes_(task.sweep.movers.lanes),
        folder_(task.sweep, scratch),
        slots_(RoundUp(tiling_.SlotsOf(tiling_.block_extent), lanes_)),
        spreads_(tiling_.SlotsOf(1) != tiling_.inner_results),
        incoming_(scratch.Take(slots_)),
        result_of_slot_(reinterpret_cast<int64_t*>(scratch.Take(tiling_.SlotsOf(1)))),
        sums_{scratch.Take(folder_.loader().capacity()),
              scratch.Take(folder_.loader().capacity())} {
    int64_t most_fields = 0;
    for (const FormulaKernels* kernels : task.kernels) {
      slopes_.push_back(scratch.Take(slots_ * kernels->slope_fields));
      most_fields = std::max(most_fields, kernels->slope_fields);
    }
    result_slopes_ = spreads_ ? scratch.Take(slots_ * most_fields) : nullptr;
  }

  void Prepare() {
    folder_.Prepare();
    // Numbers the results of the inner axes, by giving the kept ones row-major strides.
    Axes inner = tiling_.inner;
    int64_t stride = 1;
    for (size_t i = inner.size(); i-- > 0;) {
      inner[i].strides[kResult] = inner[i].reduced ? 0 : stride;
      stride *= inner[i].reduced ? 1 : inner[i].size;
    }
    for (int64_t slot = 0; slot < tiling_.SlotsOf(1); ++slot) {
      result_of_slot_[slot] = Moved(PerOperand{}, inner, slot % tiling_.inner_cells)[kResult];
    }
  }

  absl::Status Run(const Share& share) {
    return folder_.ForEachBlock(share, [&](const Block& block, const Block& next_block) {
      bool loaded = false;
      if ((task_.terms.needs & kNeedsState) != 0 && task_.states != nullptr) {
        folder_.states().Import(block, task_.states, /*merge=*/false);
      } else if ((task_.terms.needs & kNeedsState) != 0) {
        TENFOLD_RETURN_IF_ERROR(folder_.Fold(block, next_block, share));
        // The fold leaves the panel as its last accumulator wanted it.
        const Loader& loader = folder_.loader();
        loaded = tiling_.IsOneTile(block) && !loader.all_masked() && loader.element() == element();
      }
      ChooseKernels(block);
      for (size_t i = 0; i < kernels_.size(); ++i) PrepareSlopes(i, block, next_block);
      return tiling_.ForEachTile(
          block, next_block, share,
          [&](const Tile& tile, const PerOperand& next) { return WriteTile(tile, next, loaded); });
    });
  }

 private:
  // Of every term.
  Element element() const {
    return task_.sweep.plan.recipe.jobs[task_.terms.list[0].output.job].element;
  }

  void ChooseKernels(const Block& block) {
    needs_ = 0;
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const Term& term = task_.terms.list[i];
      const FormulaKernels* shortcut = task_.shortcuts[i];
      const bool matches =
          shortcut != nullptr &&
          shortcut->matches(folder_.states().At(term.output.job), tiling_.ResultsOf(block.extent));
      kernels_[i] = matches ? shortcut : task_.kernels[i];
      needs_ |= matches ? 0 : term.needs;
    }
  }

  void PrepareSlopes(size_t index, const Block& block, const Block& next_block) {
    const Term& term = task_.terms.list[index];
    const Region results = tiling_.ResultsOf(block);
    const std::byte* incoming = incoming_;
    if (term.incoming.data == nullptr) {
      std::fill_n(reinterpret_cast<double*>(incoming_), results.count(), 1.0);
    } else {
      const int64_t bytes = SizeOf(term.incoming.dtype);
      const Dense tensor{term.incoming.data + block.origin[kResult] * bytes,
                         (next_block.origin[kResult] - block.origin[kResult]) * bytes};
      incoming = folder_.states()
                     .stage()
                     .Read(results, tensor, term.incoming.dtype, DType::kFloat64, incoming_)
                     .data;
    }
    kernels_[index]->prepare(folder_.states().At(term.output.job), incoming,
                             CeilDiv(results.count(), lanes_), term.output.params,
                             spreads_ ? result_slopes_ : slopes_[index]);
    if (!spreads_) return;
    const int64_t period = tiling_.SlotsOf(1);
    for (int64_t at = 0; at < block.extent; ++at) {
      for (int64_t slot = 0; slot < period; ++slot) {
        CopySlot(result_slopes_, tiling_.ResultsOf(at) + result_of_slot_[slot],
                 kernels_[index]->slope_fields, lanes_, slopes_[index], at * period + slot);
      }
    }
  }

  absl::Status WriteTile(const Tile& tile, const PerOperand& next, bool loaded) {
    Loader& loader = folder_.loader();
    if (!loaded) {
      TENFOLD_RETURN_IF_ERROR(loader.Load(
          tile, next, element(),
          (needs_ & kNeedsElements) != 0 ? Loader::Values::kAll : Loader::Values::kNone));
    }
    Panel& panel = loader.panel();
    const auto direct = task_.streams ? loader.DirectSink(tile, task_.gradient) : std::nullopt;
    std::byte* sum = nullptr;
    const Panel::Fetch fetch = panel.fetch;
    for (size_t i = 0; i < task_.kernels.size(); ++i) {
      const Term& term = task_.terms.list[i];
      const bool last = i + 1 == task_.kernels.size();
      GradientSink sink = direct && last ? *direct : GradientSink{sums_[i % 2], panel.staged};
      sink.addend = std::exchange(sum, sink.values);
      const int64_t first_word = tile.first_slot * kernels_[i]->slope_fields;
      panel.StopFetching();
      if (i == task_.fetching_term) panel.fetch = fetch;
      kernels_[i]->gradient(panel, slopes_[i] + first_word * kWordBytes, term.output.params, sink);
    }
    if (!direct) loader.StoreGradient(tile, sum, task_.streams, task_.gradient);
    return folder_.CheckCancelled();
  }

  const BackwardTask& task_;
  const Tiling& tiling_;
  const int64_t lanes_;
  Folder folder_;
  const int64_t slots_;
  const bool spreads_;  // A result has several slots.
  std::byte* incoming_;
  int64_t* result_of_slot_;
  std::array<std::byte*, 2> sums_;  // Terms take turns, each adding to the other's.
  std::byte* result_slopes_;
  absl::InlinedVector<std::byte*, 2> slopes_;
  // For the present block.
  absl::InlinedVector<const FormulaKernels*, 2> kernels_ = task_.kernels;
  unsigned needs_ = 0;
};

}  // namespace

absl::Status Backward(const Context& context, const Plan& plan, const Inputs& inputs,
                      const std::byte* states, std::span<const Incoming> incoming,
                      std::byte* gradient) {
  BackwardTask task{.sweep = Sweep(context, plan, inputs, /*backward=*/true),
                    .gradient = gradient,
                    .terms = TermsOf(plan, inputs, states != nullptr, incoming),
                    .states = states};
  unsigned earlier_needs = 0;
  for (const Term& term : task.terms.list) {
    if ((earlier_needs & kNeedsElements) == 0) task.fetching_term = task.kernels.size();
    earlier_needs |= term.needs;
    task.kernels.push_back(&KernelsOf(term.output, plan.recipe));
    const auto& formulas = BestKernels(plan.recipe.jobs[term.output.job].element).formulas;
    task.shortcuts.push_back(term.shortcut ? &formulas[static_cast<size_t>(*term.shortcut)]
                                           : nullptr);
  }
  task.streams =
      WorthStreaming(inputs.input.layout.count() * SizeOf(ComputedAs(inputs.input.dtype)));
  const Tiling& tiling = task.sweep.tiling;

  // A piece that has a whole block recomputes its states while the block is in cache.
  Buffer recomputed;
  if (states == nullptr && (task.terms.needs & kNeedsState) != 0 && tiling.splits > 1) {
    TENFOLD_ASSIGN_OR_RETURN(recomputed,
                             context.Allocate(plan.result_count * StateBytes(plan.recipe)));
    TENFOLD_RETURN_IF_ERROR(Reduce(context, plan, inputs, {.states = recomputed.get()}));
    task.states = recomputed.get();
  }
  Workers<Differentiator, BackwardTask> workers(context, task);
  return workers.Run(tiling.pieces(), [&](Differentiator& worker, int64_t piece) {
    return worker.Run(tiling.ShareAt(piece));
  });
}

}  // namespace tenfold::cpu
