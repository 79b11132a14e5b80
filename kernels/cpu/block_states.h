#pragma once

#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "tenfold/kernels/cpu/kernel_table.h"
#include "tenfold/kernels/cpu/stage.h"
#include "tenfold/kernels/cpu/tiling.h"
#include "tenfold/kernels/plan/recipe.h"

namespace tenfold::cpu {

const AccumulatorKernels& KernelsOf(const Job& job);
const FormulaKernels& KernelsOf(const Output& output, const Recipe& recipe);

// The states of one block, for every job of a recipe: one per slot while folding, and one per
// result after Collapse or Import. One per thread.
class BlockStates {
 public:
  BlockStates(const Recipe& recipe, const Tiling& tiling, int64_t result_count,
              const Movers& movers, Scratch& scratch);

  std::byte* At(size_t job, int64_t slot = 0) const {
    return jobs_[job].states + slot * jobs_[job].kernels->fields * kWordBytes;
  }
  void Fold(size_t job, const Panel& panel, int64_t first_slot, bool fresh) const {
    jobs_[job].kernels->fold(panel, recipe_.jobs[job].params, !fresh, At(job, first_slot));
  }

  // Merges the slots of each result.
  void Collapse(const Block& block) const;

  // With `merge`, these join the given states into the present ones.
  void Import(const Block& block, const std::byte* exported, bool merge) const;
  void Restore(const Block& block, const std::byte* saved, bool merge) const;

  void Export(const Block& block, std::byte* exported) const;
  // Keeps the results' states as they are: the state bytes of a full block, in whole groups.
  void Save(const Block& block, std::byte* saved) const;

  // Writes the block's part of each row-major result.
  absl::Status Finish(const Block& block, std::span<std::byte* const> results) const;

  const Stage& stage() const { return stage_; }

 private:
  struct JobStates {
    const AccumulatorKernels* kernels;
    std::byte* states;
    int64_t first_field;
  };

  int64_t Groups(int64_t slots) const { return (slots + movers_.lanes - 1) >> lane_bits_; }
  // Merges slots [outer][count][inner] into [outer][inner].
  void CollapseAxis(size_t job, int64_t outer, int64_t count, int64_t inner) const;
  void Take(size_t job, const std::byte* states, int64_t groups, bool merge) const;

  const Recipe& recipe_;
  const Tiling& tiling_;
  const int64_t result_count_;
  const Movers& movers_;
  const int lane_bits_;
  const int64_t result_slots_;  // The results of a full block, in whole groups.
  Stage stage_;
  absl::InlinedVector<JobStates, 4> jobs_;
  absl::InlinedVector<const FormulaKernels*, 4> formulas_;
  std::byte* flat_;
  std::array<std::byte*, 3> spare_ = {};
};

// Copies one slot's fields between two arrays of states or slopes.
void CopySlot(const std::byte* from, int64_t from_slot, int64_t fields, int64_t lanes,
              std::byte* to, int64_t to_slot);

}  // namespace tenfold::cpu
