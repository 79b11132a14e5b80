#include "tenfold/kernels/cpu/block_states.h"

#include <cstring>

#include "tenfold/kernels/plan/faults.h"

namespace tenfold::cpu {
namespace {

constexpr DType kWord = DType::kUInt64;

}  // namespace

const AccumulatorKernels& KernelsOf(const Job& job) {
  return BestKernels(job.element).accumulators[static_cast<size_t>(job.accumulator)];
}

const FormulaKernels& KernelsOf(const Output& output, const Recipe& recipe) {
  return BestKernels(recipe.jobs[output.job].element).formulas[static_cast<size_t>(output.formula)];
}

void CopySlot(const std::byte* from, int64_t from_slot, int64_t fields, int64_t lanes,
              std::byte* to, int64_t to_slot) {
  const auto first_byte = [&](int64_t slot) {
    return ((slot & -lanes) * fields + (slot & (lanes - 1))) * kWordBytes;
  };
  from += first_byte(from_slot);
  to += first_byte(to_slot);
  for (int64_t f = 0; f < fields; ++f) {
    std::memcpy(to + f * lanes * kWordBytes, from + f * lanes * kWordBytes, kWordBytes);
  }
}

BlockStates::BlockStates(const Recipe& recipe, const Tiling& tiling, int64_t result_count,
                         const Movers& movers, Scratch& scratch)
    : recipe_(recipe),
      tiling_(tiling),
      result_count_(result_count),
      movers_(movers),
      lane_bits_(std::countr_zero<uint64_t>(movers.lanes)),
      result_slots_(RoundUp(tiling.ResultsOf(tiling.block_extent), movers.lanes)),
      stage_(movers, result_slots_, scratch),
      flat_(scratch.Take(result_slots_)) {
  // Unzipping reads groups in pairs.
  const int64_t slots = RoundUp(tiling.SlotsOf(tiling.block_extent), 2 * movers.lanes);
  int64_t fields = 0;
  int64_t most_fields = 0;
  for (const Job& job : recipe.jobs) {
    const AccumulatorKernels& kernels = KernelsOf(job);
    jobs_.push_back({&kernels, scratch.Take(slots * kernels.fields), fields});
    fields += kernels.fields;
    most_fields = std::max(most_fields, kernels.fields);
  }
  for (const Output& output : recipe.outputs) formulas_.push_back(&KernelsOf(output, recipe));
  for (std::byte*& spare : spare_) spare = scratch.Take(slots * most_fields);
}

void BlockStates::Collapse(const Block& block) const {
  if (tiling_.SlotsOf(1) == tiling_.inner_results) return;
  for (size_t job = 0; job < jobs_.size(); ++job) {
    int64_t outer = block.extent;
    int64_t inner = tiling_.inner_cells;
    CollapseAxis(job, outer, tiling_.fold, inner);
    for (const Axis& axis : tiling_.inner) {
      inner /= axis.size;
      if (axis.reduced) {
        CollapseAxis(job, outer, axis.size, inner);
      } else {
        outer *= axis.size;
      }
    }
  }
}

void BlockStates::CollapseAxis(size_t job, int64_t outer, int64_t count, int64_t inner) const {
  const AccumulatorKernels& kernels = *jobs_[job].kernels;
  const FoldParams& params = recipe_.jobs[job].params;
  std::byte* const states = At(job);
  std::byte* const even = spare_[0];
  std::byte* const odd = spare_[1];
  std::byte* const leftover = spare_[2];
  // Copies slots [outer][start + 2 i][inner], for i below `taken`.
  const auto pick = [&](int64_t start, int64_t taken, std::byte* to) {
    int64_t slot = 0;
    for (int64_t o = 0; o < outer; ++o) {
      for (int64_t i = 0; i < taken; ++i) {
        const int64_t first = (o * count + start + 2 * i) * inner;
        for (int64_t c = 0; c < inner; ++c) {
          CopySlot(states, first + c, kernels.fields, movers_.lanes, to, slot++);
        }
      }
    }
  };
  bool has_leftover = false;
  for (; count > 1; count /= 2) {
    const int64_t groups = Groups(outer * (count / 2) * inner);
    if (count % 2 == 1) {
      pick(count - 1, 1, has_leftover ? even : leftover);
      if (has_leftover) kernels.merge(even, leftover, Groups(outer * inner), params, leftover);
      has_leftover = true;
    }
    if (count % 2 == 0 && inner == 1) {
      movers_.unzip(states, groups, kernels.fields, even, odd);
    } else {
      pick(0, count / 2, even);
      pick(1, count / 2, odd);
    }
    kernels.merge(even, odd, groups, params, states);
  }
  if (has_leftover) Take(job, leftover, Groups(outer * inner), /*merge=*/true);
}

void BlockStates::Take(size_t job, const std::byte* states, int64_t groups, bool merge) const {
  const AccumulatorKernels& kernels = *jobs_[job].kernels;
  if (merge) {
    kernels.merge(At(job), states, groups, recipe_.jobs[job].params, At(job));
  } else {
    std::memcpy(At(job), states, groups * movers_.lanes * kernels.fields * kWordBytes);
  }
}

void BlockStates::Save(const Block& block, std::byte* saved) const {
  const int64_t slots = Groups(tiling_.ResultsOf(block.extent)) * movers_.lanes;
  for (const JobStates& job : jobs_) {
    std::memcpy(saved + job.first_field * result_slots_ * kWordBytes, job.states,
                slots * job.kernels->fields * kWordBytes);
  }
}

void BlockStates::Restore(const Block& block, const std::byte* saved, bool merge) const {
  for (size_t job = 0; job < jobs_.size(); ++job) {
    Take(job, saved + jobs_[job].first_field * result_slots_ * kWordBytes,
         Groups(tiling_.ResultsOf(block.extent)), merge);
  }
}

void BlockStates::Export(const Block& block, std::byte* exported) const {
  const Region results = tiling_.ResultsOf(block);
  for (const JobStates& job : jobs_) {
    Region field;
    field.Append(Groups(results.count()), job.kernels->fields * movers_.lanes);
    field.Append(movers_.lanes, 1);
    for (int64_t f = 0; f < job.kernels->fields; ++f) {
      field.Gather(job.states + f * movers_.lanes * kWordBytes, kWordBytes, flat_);
      const int64_t word = (job.first_field + f) * result_count_ + block.origin[kResult];
      results.Scatter(flat_, kWordBytes, exported + word * kWordBytes);
    }
  }
}

void BlockStates::Import(const Block& block, const std::byte* exported, bool merge) const {
  const Region results = tiling_.ResultsOf(block);
  const int64_t groups = Groups(results.count());
  for (size_t job = 0; job < jobs_.size(); ++job) {
    const int64_t fields = jobs_[job].kernels->fields;
    std::byte* const states = merge ? spare_[0] : At(job);
    Region field;
    field.Append(groups, fields * movers_.lanes);
    field.Append(movers_.lanes, 1);
    for (int64_t f = 0; f < fields; ++f) {
      const int64_t word = (jobs_[job].first_field + f) * result_count_ + block.origin[kResult];
      const Dense flat = stage_.Read(results, {exported + word * kWordBytes}, kWord, kWord, flat_);
      field.Scatter(flat.data, kWordBytes, states + f * movers_.lanes * kWordBytes);
    }
    if (merge) Take(job, states, groups, merge);
  }
}

absl::Status BlockStates::Finish(const Block& block, std::span<std::byte* const> results) const {
  const Region region = tiling_.ResultsOf(block);
  for (size_t i = 0; i < results.size(); ++i) {
    const Output& output = recipe_.outputs[i];
    const DType given = formulas_[i]->gives_integers
                            ? TileDType(Element::kInt64, GivesUnsigned(output))
                            : DType::kFloat64;
    const int64_t bytes = SizeOf(output.dtype);
    if (!formulas_[i]->finish(At(output.job), region.count(), output.params, flat_)) {
      return NoResult(output);
    }
    if (!stage_.Write(flat_, given, region, output.dtype, WorthStreaming(result_count_ * bytes),
                      results[i] + block.origin[kResult] * bytes)) {
      return ResultDoesNotFit(output);
    }
  }
  return absl::OkStatus();
}

}  // namespace tenfold::cpu
