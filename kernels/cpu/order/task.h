#pragma once

#include "tenfold/kernels/cpu/region.h"
#include "tenfold/kernels/device/device.h"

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
  void AppendTo(Region& region, const Box& box, Operand operand) const;

 private:
  Axes all_, outer_, inner_;
  Axis cut_;
  int64_t inner_cells_ = 1;
  int64_t extent_ = 1;
  int64_t cuts_ = 1;
  int64_t count_ = 1;
};

// How the slices of a selection are taken: in *groups* of neighbours, each loaded a *chunk* at a
// time. Shared by its threads.
struct OrderTask {
  enum class Length : uint8_t {
    kShort,     // A slice to each SIMD lane.
    kResident,  // A group's keys fit the caches.
    kLong,      // Threads share a slice, and pass over it two or three times.
  };

  OrderTask(const Context& context, const Plan& plan, const Inputs& inputs,
            const Selection& selection);

  int64_t picks() const { return std::ssize(selection.picks); }

  const Context& context;
  const Plan& plan;
  const Inputs& inputs;
  const Selection& selection;
  const KeyKind kind;
  const bool locates;
  const bool keeps_mask;  // Since an element may have the key of a masked one.
  Length length;
  Boxes groups, chunks;
};

}  // namespace tenfold::cpu
