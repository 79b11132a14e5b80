// The part of Device that makes histograms. A back end only counts. The counts are few beside the
// input, so they are added and finished on the host.

#include <algorithm>
#include <cmath>

#include "tenfold/core/status.h"
#include "tenfold/kernels/device/device.h"

namespace tenfold {
namespace {

constexpr int64_t kCountBytes = sizeof(int64_t);
constexpr int64_t kCountsAtOnce = 1 << 17;

// Fails for counts that only a damaged state has.
absl::Status Add(int64_t count, int64_t& total) {
  constexpr int64_t kMost = int64_t{1} << 61;
  if (count < 0 || count > kMost - total) return Invalid("a state's counts are damaged");
  total += count;
  return absl::OkStatus();
}

absl::Status Fetch(const Context& context, Device& device, const std::byte* counts,
                   std::span<int64_t> host) {
  const int64_t count = std::ssize(host);
  const TensorRef from{const_cast<std::byte*>(counts), DType::kInt64, Layout::RowMajor({count})};
  return device.CopyOut(context, from, 0, count, host.data());
}

absl::Status AddCounts(const Context& context, Device& device,
                       std::span<const std::byte* const> parts, int64_t offset, int64_t count,
                       std::byte* to) {
  return context.ForEachPiece(CeilDiv(count, kCountsAtOnce), [&](int64_t piece) {
    const int64_t first = piece * kCountsAtOnce;
    std::vector<int64_t> totals(std::min(kCountsAtOnce, count - first));
    std::vector<int64_t> counts(totals.size());
    for (const std::byte* part : parts) {
      TENFOLD_RETURN_IF_ERROR(Fetch(context, device, part + offset + first * kCountBytes, counts));
      for (size_t i = 0; i < counts.size(); ++i) TENFOLD_RETURN_IF_ERROR(Add(counts[i], totals[i]));
    }
    return device.CopyIn(totals.data(), std::ssize(totals) * kCountBytes, to + first * kCountBytes);
  });
}

absl::Status FinishQuantiles(const Context& context, Device& device, const Binning& binning,
                             const std::vector<double>& q, int64_t result_count,
                             const std::byte* counts, std::byte* result) {
  const int64_t slots = binning.slots();
  const int64_t per_piece = CeilDiv(kCountsAtOnce, std::max(slots, std::ssize(q)));
  return context.ForEachPiece(CeilDiv(result_count, per_piece), [&](int64_t piece) {
    const int64_t first = piece * per_piece;
    std::vector<double> values(std::min(per_piece, result_count - first));
    std::vector<int64_t> ends(values.size() * slots);
    TENFOLD_RETURN_IF_ERROR(Fetch(context, device, counts + first * slots * kCountBytes, ends));
    for (size_t i = 0; i < ends.size(); ++i) {
      if (i % slots > 0) TENFOLD_RETURN_IF_ERROR(Add(ends[i - 1], ends[i]));
    }
    for (int64_t k = 0; k < std::ssize(q); ++k) {
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] = ApproxQuantile(binning.edges, std::span(ends).subspan(i * slots, slots), q[k]);
      }
      TENFOLD_RETURN_IF_ERROR(device.CopyIn(values.data(), std::ssize(values) * sizeof(double),
                                            result + (k * result_count + first) * sizeof(double)));
    }
    return absl::OkStatus();
  });
}

absl::Status Finish(const Context& context, Device& device, const Recipe& recipe,
                    const Output& output, const Binning& binning, int64_t result_count,
                    std::byte* counts, std::byte* result) {
  if (output.formula == Formula::kBinEdges) {
    return device.CopyIn(binning.edges.data(), std::ssize(binning.edges) * sizeof(double), result);
  }
  if (output.formula == Formula::kBinCounts) {
    const Layout inner{{result_count, binning.bins}, {binning.slots(), 1}, 1};
    return device.Gather(context, {counts, DType::kInt64, inner}, result);
  }
  return FinishQuantiles(context, device, binning, recipe.signature.ops[output.op].q, result_count,
                         counts, result);
}

}  // namespace

absl::StatusOr<std::array<double, 2>> Device::RangeOf(const Context& context, const Plan& plan,
                                                      const Inputs& inputs) {
  std::array<double, 2> range = {0, 1};
  if (plan.result_count == 0 || plan.slice_count == 0) return range;
  Plan whole{.result_count = 1, .slice_count = plan.result_count * plan.slice_count};
  Signature signature = plan.recipe.signature;
  signature.ops = {{"nanmin"}, {"nanmax"}};
  TENFOLD_ASSIGN_OR_RETURN(whole.recipe, MakeRecipe(std::move(signature), Purpose::kResults));
  for (Output& output : whole.recipe.outputs) {
    output.dtype = DType::kFloat64;
    output.params.integer = false;
  }
  for (Axis axis : plan.axes) {
    axis.reduced = true;
    axis.strides[kResult] = axis.strides[kPosition] = 0;
    whole.axes.push_back(axis);
  }
  whole.axes = Simplify(std::move(whole.axes), kInput);
  TENFOLD_ASSIGN_OR_RETURN(const Buffer ends, context.Allocate(memory(), sizeof(range)));
  std::byte* const results[] = {ends.get(), ends.get() + sizeof(double)};
  TENFOLD_RETURN_IF_ERROR(Fold(context, whole, inputs, {results}));
  TENFOLD_RETURN_IF_ERROR(
      CopyOut(context, {ends.get(), DType::kFloat64, Layout::RowMajor({2})}, 0, 2, range.data()));
  if (!(range[0] <= range[1])) return std::array<double, 2>{0, 1};
  if (std::isfinite(range[0]) && std::isfinite(range[1])) return range;
  return Invalid("equal bins cannot span an input from ", range[0], " to ", range[1],
                 "; give a range, or edges");
}

absl::Status Device::MakeHistograms(const Context& context, const Recipe& recipe,
                                    const std::vector<Binning>& binnings, int64_t result_count,
                                    const Outputs& outputs, Counter count) {
  int64_t offset = StateBytes(recipe) * result_count;
  for (int index = 0; index < std::ssize(binnings); ++index) {
    const Binning& binning = binnings[index];
    const int64_t bytes = result_count * binning.slots() * kCountBytes;
    Buffer scratch;
    if (outputs.states == nullptr) {
      TENFOLD_ASSIGN_OR_RETURN(scratch, context.Allocate(memory(), bytes));
    }
    std::byte* const counts = scratch ? scratch.get() : outputs.states + offset;
    TENFOLD_RETURN_IF_ERROR(count(binning, offset, counts));
    offset += bytes;
    for (size_t i = 0; i < outputs.results.size(); ++i) {
      const Output& output = recipe.outputs[i];
      if (!IsBinned(output.formula) || output.job != index) continue;
      TENFOLD_RETURN_IF_ERROR(Finish(context, *this, recipe, output, binning, result_count, counts,
                                     outputs.results[i]));
    }
  }
  return absl::OkStatus();
}

absl::Status Device::CountHistograms(const Context& context, const Plan& plan, const Inputs& inputs,
                                     const Outputs& outputs) {
  std::vector<Binning> binnings = plan.recipe.binnings;
  for (Binning& binning : binnings) {
    if (!binning.edges.empty()) continue;
    TENFOLD_ASSIGN_OR_RETURN(const auto range, RangeOf(context, plan, inputs));
    binning.edges = EqualEdges(range[0], range[1], binning.bins, binning.widens);
  }
  const auto tally = [&](const Binning& binning, int64_t /*offset*/, std::byte* counts) {
    TENFOLD_RETURN_IF_ERROR(Zero(counts, plan.result_count * binning.slots() * kCountBytes));
    if (plan.result_count == 0 || plan.slice_count == 0) return absl::OkStatus();
    return Tally(context, plan, inputs, binning.Thresholds(), reinterpret_cast<int64_t*>(counts));
  };
  return MakeHistograms(context, plan.recipe, binnings, plan.result_count, outputs, tally);
}

absl::Status Device::MergeHistograms(const Context& context, const Recipe& recipe,
                                     int64_t result_count, std::span<const std::byte* const> parts,
                                     const Outputs& outputs) {
  const auto add = [&](const Binning& binning, int64_t offset, std::byte* counts) {
    return AddCounts(context, *this, parts, offset, result_count * binning.slots(), counts);
  };
  return MakeHistograms(context, recipe, recipe.binnings, result_count, outputs, add);
}

}  // namespace tenfold
