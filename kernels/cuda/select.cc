// The driver of the order statistics.

#include "tenfold/kernels/cuda/geometry.h"
#include "tenfold/kernels/cuda/order_arguments.h"
#include "tenfold/kernels/cuda/reduce.h"
#include "tenfold/kernels/cuda/sort.h"

namespace tenfold::cuda {
namespace {

class Selector {
 public:
  Selector(const Context& context, Stream& stream, const Plan& plan, const Inputs& inputs,
           const Selection& selection)
      : context_(context),
        stream_(stream),
        selection_(selection),
        is_short_(plan.slice_count <= kLongestShortSlice),
        sorts_(!is_short_ && selection.Sorts(kMostSelected)),
        a_{.sources = SourcesOf({}, plan.recipe, inputs, stream.faults()),
           .kind = plan.recipe.keys,
           .key_bits = plan.recipe.keys == KeyKind::kFloat32 ? 32 : 64,
           .locates = selection.Locates(),
           .results = plan.result_count,
           .length = plan.slice_count,
           .pick_count = static_cast<int>(selection.picks.size()),
           .gradient = selection.gradient,
           .gradient_dtype = ComputedAs(inputs.input.dtype)} {
    a_.piece_length = std::clamp(a_.length / kEnoughBlocks, kLeastPiece, kLongestPiece);
    a_.pieces = CeilDiv(a_.length, a_.piece_length);
    const Axes kept = KeptAxes(plan);
    const Axes slice = SliceAxes(plan, /*by_position=*/a_.locates);
    for (size_t i = kept.size(); i-- > 0;) a_.digits[a_.kept_digits++] = DigitOf(kept[i]);
    for (size_t i = slice.size(); i-- > 0;) {
      a_.digits[a_.kept_digits + a_.slice_digits++] = DigitOf(slice[i]);
    }
  }

  // Batches bound the scratch memory.
  absl::Status Run() {
    const int64_t slice_bytes = a_.pick_count * sizeof(order::Choice) + 32 + 8 * CountsPerSlice() +
                                (sorts_ ? 24 * a_.length : 0);
    const int64_t batch = std::max<int64_t>(1, (sorts_ ? kSortBytes : kBatchBytes) / slice_bytes);
    for (a_.first_slice = 0; a_.first_slice < a_.results; a_.first_slice += batch) {
      a_.slices = std::min(batch, a_.results - a_.first_slice);
      TENFOLD_RETURN_IF_ERROR(RunBatch());
      TENFOLD_RETURN_IF_ERROR(stream_.Finish());
    }
    return absl::OkStatus();
  }

 private:
  int64_t CountsPerSlice() const {
    const int64_t per_end = a_.pieces > 1 ? std::max<int64_t>(kRadixBins, a_.pieces) : 0;
    return 2 * std::min(a_.pick_count, kPicksPerLaunch) * per_end;
  }
  int64_t Ends() const { return a_.slices * 2 * (a_.end_pick - a_.first_pick); }

  absl::Status PerThread(Kernel<OrderArguments> kernel, int64_t threads) {
    return stream_.Launch(context_, kernel, CeilDiv(threads, kBlockThreads),
                          kBlockThreads * kLongestShortSlice, a_);
  }
  absl::Status PerBlock(Kernel<OrderArguments> kernel, int64_t blocks) {
    return stream_.Launch(context_, kernel, blocks, std::min(a_.length, a_.piece_length), a_);
  }

  template <class T>
  absl::Status Zeroed(T*& array, int64_t count) {
    TENFOLD_ASSIGN_OR_RETURN(array, stream_.Scratch<T>(count));
    return stream_.Zero(array, count * sizeof(T));
  }

  absl::Status RunBatch() {
    TENFOLD_ASSIGN_OR_RETURN(Pick* const picks, stream_.Scratch<Pick>(a_.pick_count));
    TENFOLD_RETURN_IF_ERROR(
        stream_.CopyIn(reinterpret_cast<const std::byte*>(selection_.picks.data()),
                       a_.pick_count * sizeof(Pick), reinterpret_cast<std::byte*>(picks)));
    a_.picks = picks;
    TENFOLD_ASSIGN_OR_RETURN(a_.choices, stream_.Scratch<order::Choice>(a_.slices * a_.pick_count));
    TENFOLD_RETURN_IF_ERROR(is_short_ ? PerThread(kernels_.choose_in_short, a_.slices) : Choose());
    return PerThread(kernels_.deliver, a_.slices);
  }

  absl::Status Choose() {
    TENFOLD_RETURN_IF_ERROR(Zeroed(a_.censuses, a_.slices));
    TENFOLD_ASSIGN_OR_RETURN(a_.counts, stream_.Scratch<uint64_t>(a_.slices * CountsPerSlice()));
    TENFOLD_RETURN_IF_ERROR(sorts_ ? Sort()
                                   : PerBlock(kernels_.take_census, a_.slices * a_.pieces));
    TENFOLD_RETURN_IF_ERROR(PerThread(kernels_.aim, a_.slices * a_.pick_count));
    for (a_.first_pick = 0; a_.first_pick < a_.pick_count; a_.first_pick = a_.end_pick) {
      a_.end_pick = std::min(a_.pick_count, a_.first_pick + kPicksPerLaunch);
      if (!sorts_) TENFOLD_RETURN_IF_ERROR(FindKeys());
      if (!a_.locates) continue;
      if (a_.pieces > 1)
        TENFOLD_RETURN_IF_ERROR(PerBlock(kernels_.count_equal, a_.slices * a_.pieces));
      TENFOLD_RETURN_IF_ERROR(PerBlock(kernels_.locate, Ends()));
    }
    return absl::OkStatus();
  }

  absl::Status Sort() {
    const int64_t count = a_.slices * a_.length;
    TENFOLD_ASSIGN_OR_RETURN(a_.keys, stream_.Scratch<uint64_t>(count));
    a_.owners = nullptr;
    if (a_.slices > 1) {
      TENFOLD_ASSIGN_OR_RETURN(a_.owners, stream_.Scratch<uint32_t>(count));
    }
    TENFOLD_RETURN_IF_ERROR(PerBlock(kernels_.take_census, a_.slices * a_.pieces));
    TENFOLD_RETURN_IF_ERROR(SortSlices(stream_, count, a_.key_bits, a_.slices, a_.keys, a_.owners));
    TENFOLD_RETURN_IF_ERROR(Zeroed(a_.mode_runs, 2 * a_.slices));
    TENFOLD_RETURN_IF_ERROR(PerThread(kernels_.measure_runs, count));
    return PerThread(kernels_.first_longest_run, count);
  }

  // Radix selection: each pass fixes the next digit of every wanted key.
  absl::Status FindKeys() {
    for (a_.shift = a_.key_bits - kRadixBits; a_.shift >= 0; a_.shift -= kRadixBits) {
      if (a_.pieces > 1) TENFOLD_RETURN_IF_ERROR(stream_.Zero(a_.counts, Ends() * kRadixBins * 8));
      TENFOLD_RETURN_IF_ERROR(PerBlock(kernels_.tally_digits, a_.slices * a_.pieces));
      if (a_.pieces > 1) TENFOLD_RETURN_IF_ERROR(PerThread(kernels_.narrow, Ends()));
    }
    return absl::OkStatus();
  }

  const Context& context_;
  Stream& stream_;
  const Selection& selection_;
  const OrderKernels& kernels_ = SelectionKernels();
  const bool is_short_;
  const bool sorts_;
  OrderArguments a_;
};

}  // namespace

absl::Status Select(const Context& context, Stream& stream, const Plan& plan, const Inputs& inputs,
                    const Selection& selection) {
  return Selector(context, stream, plan, inputs, selection).Run();
}

}  // namespace tenfold::cuda
