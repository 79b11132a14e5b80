#include "tenfold/kernels/cpu/boxes.h"

#include <algorithm>

#include "tenfold/kernels/cpu/tiling.h"

namespace tenfold::cpu {

Boxes::Boxes(Axes axes, int64_t most_cells) : all_(axes) {
  for (; !axes.empty() && inner_cells_ * axes.back().size <= most_cells; axes.pop_back()) {
    inner_cells_ *= axes.back().size;
    inner_.insert(inner_.begin(), axes.back());
  }
  if (axes.empty()) return;
  cut_ = axes.back();
  outer_.assign(axes.begin(), axes.end() - 1);
  extent_ = std::max<int64_t>(1, most_cells / inner_cells_);
  count_ = cuts_ = CeilDiv(cut_.size, extent_);
  for (const Axis& axis : outer_) count_ *= axis.size;
}

Box Boxes::At(int64_t index) const {
  const int64_t outer = index / cuts_;
  const int64_t at = index % cuts_ * extent_;
  return {Moved(Moved(PerOperand{}, outer_, outer), cut_, at),
          (outer * cut_.size + at) * inner_cells_,
          std::min(extent_, cut_.size - at) * inner_cells_};
}

Box Boxes::CellAt(int64_t cell) const { return {Moved(PerOperand{}, all_, cell), cell, 1}; }

int64_t Boxes::OffsetOf(int64_t cell, Operand operand) const {
  if (all_.empty()) return 0;
  int64_t offset = 0;
  for (size_t i = all_.size() - 1; i > 0; cell /= all_[i--].size) {
    offset += cell % all_[i].size * all_[i].strides[operand];
  }
  return offset + cell * all_[0].strides[operand];
}

void Boxes::AppendTo(Region& region, const Box& box, Operand operand) const {
  if (box.cells == 1) return;
  region.Append(box.cells / inner_cells_, cut_.strides[operand]);
  for (const Axis& axis : inner_) region.Append(axis.size, axis.strides[operand]);
}

BoxReader::BoxReader(const Signature& signature, const Inputs& inputs, const Boxes& groups,
                     const Boxes& chunks, Scratch& scratch)
    : inputs_(inputs),
      groups_(groups),
      chunks_(chunks),
      capacity_(groups.capacity() * chunks.capacity()),
      stage_(BestMovers(), capacity_, scratch),
      transformer_(signature, BestMovers(), capacity_, scratch),
      values_(scratch.Take(capacity_)),
      mask_(inputs.where ? scratch.Take(capacity_) : nullptr),
      minus_(inputs.minus ? scratch.Take(capacity_) : nullptr) {}

absl::StatusOr<BoxReader::Elements> BoxReader::Read(const Box& group, const Box& chunk,
                                                    bool side_by_side, DType wanted,
                                                    int64_t ahead) {
  const auto region = [&](Operand operand) {
    Region region;
    if (!side_by_side) groups_.AppendTo(region, group, operand);
    chunks_.AppendTo(region, chunk, operand);
    if (side_by_side) groups_.AppendTo(region, group, operand);
    return region;
  };
  const auto first = [&](const TensorRef& tensor, Operand operand) {
    return tensor.first() + (group.origin[operand] + chunk.origin[operand]) * SizeOf(tensor.dtype);
  };
  const auto read = [&](const std::optional<TensorRef>& tensor, Operand operand, DType dtype,
                        std::byte* buffer) {
    if (!tensor) return Dense{};
    return stage_.Read(region(operand), {first(*tensor, operand)}, tensor->dtype, dtype, buffer);
  };
  const std::byte* mask = read(inputs_.where, kWhere, DType::kBool, mask_).data;
  Minus minus;
  if (inputs_.minus) minus.dtype = SubtractedAs(inputs_.minus->dtype);
  minus.dense = read(inputs_.minus, kMinus, minus.dtype, minus_);
  TENFOLD_ASSIGN_OR_RETURN(
      const Dense values,
      transformer_.Read(stage_, region(kInput), {first(inputs_.input, kInput), ahead}, minus, mask,
                        wanted, values_));
  return Elements{values, mask};
}

}  // namespace tenfold::cpu
