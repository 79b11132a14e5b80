// The drivers of the order statistics and the histograms.

#include "tenfold/kernels/cuda/geometry.h"
#include "tenfold/kernels/cuda/order_arguments.h"
#include "tenfold/kernels/cuda/reduce.h"
#include "tenfold/kernels/cuda/sort.h"

namespace tenfold::cuda {
namespace {

OrderArguments SlicesOf(const Plan& plan, const Inputs& inputs, KeyKind kind, bool locates,
                        Faults* faults) {
  OrderArguments a{.sources = SourcesOf({}, plan.recipe, inputs, faults),
                   .kind = kind,
                   .key_bits = kind == KeyKind::kFloat32 ? 32 : 64,
                   .locates = locates,
                   .results = plan.result_count,
                   .length = plan.slice_count,
                   .slices = plan.result_count};
  a.piece_length = std::clamp(a.length / kEnoughBlocks, kLeastPiece, kLongestPiece);
  a.pieces = CeilDiv(a.length, a.piece_length);
  const Axes kept = KeptAxes(plan);
  const Axes slice = SliceAxes(plan, /*by_position=*/locates);
  for (size_t i = kept.size(); i-- > 0;) a.digits[a.kept_digits++] = DigitOf(kept[i]);
  for (size_t i = slice.size(); i-- > 0;) {
    a.digits[a.kept_digits + a.slice_digits++] = DigitOf(slice[i]);
  }
  return a;
}

class Selector {
 public:
  Selector(const Context& context, Stream& stream, const Plan& plan, const Inputs& inputs,
           const Selection& selection)
      : context_(context),
        stream_(stream),
        selection_(selection),
        is_short_(plan.slice_count <= kLongestShortSlice),
        sorts_(!is_short_ && selection.Sorts(kMostSelected)),
        a_(SlicesOf(plan, inputs, plan.recipe.keys, selection.Locates(), stream.faults())) {
    a_.pick_count = static_cast<int>(selection.picks.size());
    a_.gradient = selection.gradient;
    a_.gradient_dtype = ComputedAs(inputs.input.dtype);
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

  absl::Status SortKeys(int64_t count) {
    SortArguments sort{.keys = a_.keys,
                       .owners = a_.owners,
                       .count = count,
                       .slices = a_.slices,
                       .key_bits = a_.key_bits};
    TENFOLD_ASSIGN_OR_RETURN(sort.spare_keys, stream_.Scratch<uint64_t>(count));
    if (a_.slices > 1) {
      TENFOLD_ASSIGN_OR_RETURN(sort.spare_owners, stream_.Scratch<uint32_t>(count));
    }
    TENFOLD_CUDA(stream_.health(), SortSlices, sort, stream_.handle());
    TENFOLD_ASSIGN_OR_RETURN(sort.scratch, stream_.Scratch(sort.scratch_bytes));
    TENFOLD_CUDA(stream_.health(), SortSlices, sort, stream_.handle());
    a_.keys = sort.keys;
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
    TENFOLD_RETURN_IF_ERROR(SortKeys(count));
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

absl::Status Tally(const Context& context, Stream& stream, const Plan& plan, const Inputs& inputs,
                   const std::vector<double>& thresholds, int64_t* counts) {
  // Any other input is transformed in float64, which the cast may need.
  const Signature& signature = plan.recipe.signature;
  const bool narrow = signature.input == DType::kFloat32 && !signature.subtracts && !signature.cast;
  OrderArguments a = SlicesOf(plan, inputs, narrow ? KeyKind::kFloat32 : KeyKind::kFloat64,
                              /*locates=*/false, stream.faults());
  a.counts = reinterpret_cast<uint64_t*>(counts);
  a.threshold_count = static_cast<int>(thresholds.size());
  TENFOLD_ASSIGN_OR_RETURN(double* const copy, stream.Scratch<double>(a.threshold_count));
  TENFOLD_RETURN_IF_ERROR(stream.CopyIn(reinterpret_cast<const std::byte*>(thresholds.data()),
                                        a.threshold_count * sizeof(double),
                                        reinterpret_cast<std::byte*>(copy)));
  a.thresholds = copy;
  const bool is_short = a.length <= kLongestShortSlice;
  return stream.Launch(context, TallyKernel(is_short),
                       is_short ? CeilDiv(a.slices, kBlockThreads) : a.slices * a.pieces,
                       is_short ? kBlockThreads * a.length : std::min(a.length, a.piece_length), a);
}

}  // namespace tenfold::cuda
