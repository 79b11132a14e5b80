#pragma once

#include "tenfold/kernels/cpu/transformer.h"
#include "tenfold/kernels/plan/plan.h"

// How order statistics and histograms read their slices: in *groups* of neighbours, a *chunk* of
// each at a time.
namespace tenfold::cpu {

struct Box {
  PerOperand origin;
  int64_t first;  // The row-major index of its first cell.
  int64_t cells;
};

// Cuts axes into boxes that follow one another in row-major order.
class Boxes {
 public:
  Boxes() = default;
  Boxes(Axes axes, int64_t most_cells);

  int64_t count() const { return count_; }
  int64_t capacity() const { return extent_ * inner_cells_; }

  Box At(int64_t index) const;
  Box CellAt(int64_t cell) const;
  // One operand's part of that cell's origin, at a fraction of the cost.
  int64_t OffsetOf(int64_t cell, Operand operand) const;
  void AppendTo(Region& region, const Box& box, Operand operand) const;

 private:
  Axes all_, outer_, inner_;
  Axis cut_;
  int64_t inner_cells_ = 1;
  int64_t extent_ = 1;
  int64_t cuts_ = 1;
  int64_t count_ = 1;
};

// Makes one chunk of one group dense, whatever its dtype, strides and operands. One per thread.
class BoxReader {
 public:
  struct Elements {
    Dense values;
    const std::byte* mask;  // Null without `where`.
  };

  // The boxes must outlive it.
  BoxReader(const Signature& signature, const Inputs& inputs, const Boxes& groups,
            const Boxes& chunks, Scratch& scratch);

  // As [slice][step], or with `side_by_side` as [step][slice]. The input is prefetched `ahead`
  // bytes after what is read.
  absl::StatusOr<Elements> Read(const Box& group, const Box& chunk, bool side_by_side, DType wanted,
                                int64_t ahead = 0);

 private:
  const Inputs& inputs_;
  const Boxes& groups_;
  const Boxes& chunks_;
  const int64_t capacity_;
  Stage stage_;
  Transformer transformer_;
  std::byte* values_;
  std::byte* mask_;
  std::byte* minus_;
};

}  // namespace tenfold::cpu
