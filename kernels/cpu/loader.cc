#include "tenfold/kernels/cpu/loader.h"

#include <cmath>

#include "tenfold/kernels/plan/faults.h"

namespace tenfold::cpu {

Loader::Loader(const Plan& plan, const Tiling& tiling, const Inputs& inputs, const Movers& movers,
               Scratch& scratch)
    : plan_(plan),
      signature_(plan.recipe.signature),
      tiling_(tiling),
      inputs_(inputs),
      movers_(movers),
      capacity_(tiling.pattern == Pattern::kTransposed
                    ? RoundUp(tiling.SlotsOf(tiling.tile_extent), movers.lanes) * tiling.tile_steps
                    : tiling.tile_elements()),
      stage_(movers, capacity_, scratch),
      transformer_(signature_, movers, capacity_, scratch),
      values_(scratch.Take(capacity_)),
      lane_positions_(reinterpret_cast<double*>(scratch.Take(tiling.SlotsOf(tiling.tile_extent)))) {
  const auto take_if = [&](bool needed) { return needed ? scratch.Take(capacity_) : nullptr; };
  const bool transposes = tiling.pattern == Pattern::kTransposed;
  const bool masks = inputs.where || inputs.weights;
  transposed_ = take_if(transposes);
  validity_ = take_if(masks);
  transposed_validity_ = take_if(masks && transposes);
  numbers_ = take_if(inputs.weights.has_value());
  where_.buffer = take_if(inputs.where.has_value());
  weights_.buffer = take_if(inputs.weights.has_value());
  minus_.buffer = take_if(inputs.minus.has_value());
}

void Loader::Prepare() {
  // In kAcross the line must be one run, in kAlong the steps with their inner axes.
  const bool across = tiling_.pattern == Pattern::kAcross;
  const Tile run{.extent = across ? tiling_.cut.size : 1, .steps = across ? 1 : tiling_.step.size};
  for (const Operand operand : {kInput, kGradient}) {
    lanes_adjoin_[operand] = tiling_.RegionOf(run, operand).contiguous();
  }

  // A cast asks the mask about each element.
  weights_repeat_ = across && tiling_.step.strides[kWhere] == 0 &&
                    tiling_.step.strides[kWeights] == 0 && !Rounds(signature_);

  const int64_t slots = tiling_.SlotsOf(tiling_.tile_extent);
  const int64_t period = tiling_.SlotsOf(1);
  std::fill_n(lane_positions_, RoundUp(slots, movers_.lanes), 0);
  if (tiling_.step.strides[kPosition] != 0) {
    for (int64_t slot = 0; slot < period; ++slot) {
      const PerOperand at = Moved(Moved(PerOperand{}, tiling_.inner, slot % tiling_.inner_cells),
                                  tiling_.step, slot / tiling_.inner_cells);
      lane_positions_[slot] = static_cast<double>(at[kPosition]);
    }
    for (int64_t slot = period; slot < slots; ++slot) {
      lane_positions_[slot] = lane_positions_[slot - period];
    }
  }
  panel_.lane_positions = lane_positions_;
  panel_.step_position =
      static_cast<double>(std::max<int64_t>(1, tiling_.step.strides[kPosition] * tiling_.fold));
}

Panel Loader::EmptyPanel(int64_t groups) const {
  return {
      .values = values_, .weights = values_, .groups = groups, .lane_positions = lane_positions_};
}

void Loader::Shape(const Tile& tile) {
  const int64_t lanes = movers_.lanes;
  const int64_t slots = tiling_.SlotsOf(tile.extent);
  // Both are powers of two, and a division would show in the time of short rows.
  panel_.groups = (slots + lanes - 1) >> std::countr_zero<uint64_t>(lanes);
  panel_.steps = tile.steps >> std::countr_zero<uint64_t>(tiling_.fold);
  panel_.tail = (tile.steps & (tiling_.fold - 1)) * tiling_.inner_cells;
  panel_.first_position = static_cast<double>(plan_.first_position + tile.origin[kPosition]);
  if (tiling_.pattern == Pattern::kTransposed) {
    panel_.staged = {.group = tile.steps * lanes, .step = lanes};
  } else if (tiling_.pattern == Pattern::kAlong && tiling_.inner_cells == 1) {
    panel_.staged = {.group = tile.steps, .step = lanes};
  } else {
    panel_.staged = {.group = lanes, .step = slots};
    panel_.tail_shrink = lanes;
  }
  panel_.strides = panel_.staged;
  panel_.values = values_;
  panel_.StopFetching();
}

absl::Status Loader::Load(const Tile& tile, const PerOperand& next, Element element,
                          Values wanted) {
  next_ = &next;
  element_ = element;

  dtype_ = TileDType(
      element, signature_.abs || signature_.cast.value_or(signature_.input) == DType::kUInt64);
  Shape(tile);
  if (validity_ != nullptr) TENFOLD_RETURN_IF_ERROR(LoadWeights(tile));
  if (wanted == Values::kNone || (wanted == Values::kIfValid && all_masked_))
    return absl::OkStatus();

  Dense input = Locate(inputs_.input, kInput, tile);
  const std::optional<Panel::Strides> in_place = StridesInPlace(kInput);
  // Folding takes longer than converting or transposing, and so hides more of the wait for memory.
  if (in_place && AimFetch(input, *in_place)) input.ahead = 0;
  if (in_place && !transformer_.active() && signature_.input == dtype_) {
    Present(input, *in_place, tile);
    return absl::OkStatus();
  }
  TENFOLD_ASSIGN_OR_RETURN(const Dense values, ReadValues(tile, input));
  Present(values, panel_.staged, tile);
  return absl::OkStatus();
}

absl::StatusOr<Dense> Loader::ReadValues(const Tile& tile, Dense input) {
  Minus minus;
  if (inputs_.minus) {
    minus.dtype = SubtractedAs(inputs_.minus->dtype);
    Restage(*inputs_.minus, kMinus, minus.dtype, tile, minus_);
    minus.dense = minus_.dense;
  }
  return transformer_.Read(stage_, tiling_.RegionOf(tile, kInput), input, minus, where_.dense.data,
                           dtype_, values_);
}

bool Loader::AimFetch(Dense input, Panel::Strides strides) {
  constexpr int64_t kRunLeadBytes = 12 << 10;
  constexpr int64_t kColumnLeadBytes = 2 << 10;
  const int64_t bytes = SizeOf(signature_.input);
  const int64_t vector = movers_.lanes * bytes;
  const auto here = reinterpret_cast<uintptr_t>(input.data);
  const int64_t width = panel_.groups * vector;
  // Where tiles follow one another, the next one is too near to cover the latency of memory.
  if (input.ahead == width * panel_.steps) input.ahead = std::max(input.ahead, kRunLeadBytes);
  const bool staged = transformer_.active() || signature_.input != dtype_;
  if (tiling_.pattern == Pattern::kAcross && width > kColumnLeadBytes && !staged) {
    // A wide tile fetches its own columns a little ahead, and then turns to the next tile's.
    panel_.fetch = {here + kColumnLeadBytes,
                    {vector, strides.step * bytes},
                    panel_.groups - (kColumnLeadBytes >> std::countr_zero<uint64_t>(vector)),
                    input.ahead - width};
  } else if (strides.group == panel_.staged.group && strides.step == panel_.staged.step) {
    // One run is best fetched in order, whatever order the kernel goes in.
    panel_.fetch = {here + input.ahead,
                    {(panel_.steps + (panel_.tail > 0 ? 1 : 0)) * vector, vector}};
  } else if (transposed_ == nullptr) {
    panel_.fetch = {here + input.ahead, {strides.group * bytes, strides.step * bytes}};
  } else {
    return false;
  }
  return true;
}

// For kTransposed, a group of `strides` is one row for each lane.
void Loader::Present(Dense dense, Panel::Strides strides, const Tile& tile) {
  if (transposed_ != nullptr) {
    movers_.For(element_).transpose(dense.data, tiling_.SlotsOf(tile.extent), tile.steps,
                                    strides.group >> std::countr_zero<uint64_t>(movers_.lanes),
                                    dense.ahead, transposed_);
    panel_.values = transposed_;
    return;
  }
  panel_.values = dense.data;
  panel_.strides = strides;
}

Dense Loader::Locate(const TensorRef& tensor, Operand operand, const Tile& tile) const {
  const int64_t bytes = SizeOf(tensor.dtype);
  return {tensor.first() + tile.origin[operand] * bytes,
          ((*next_)[operand] - tile.origin[operand]) * bytes};
}

std::optional<Panel::Strides> Loader::StridesInPlace(Operand operand) const {
  if (!lanes_adjoin_[operand]) return std::nullopt;
  const int64_t lanes = movers_.lanes;
  const int64_t cut_stride = tiling_.cut.strides[operand];
  if (tiling_.pattern == Pattern::kAcross) return {{lanes, tiling_.step.strides[operand]}};
  if (tiling_.pattern == Pattern::kAlong) {
    return tiling_.inner_cells == 1 ? Panel::Strides{cut_stride, lanes} : panel_.staged;
  }
  if (tiling_.inner_cells != 1) return std::nullopt;
  return {{cut_stride * lanes, lanes}};
}

bool Loader::Restage(const TensorRef& tensor, Operand operand, DType wanted, const Tile& tile,
                     Staged& staged) const {
  const std::array<int64_t, 4> key = {tile.origin[operand], tile.extent, tile.steps,
                                      static_cast<int64_t>(dtype_)};
  if (key == staged.key) return false;
  staged.key = key;
  staged.dense = stage_.Read(tiling_.RegionOf(tile, operand), Locate(tensor, operand, tile),
                             tensor.dtype, wanted, staged.buffer);
  return true;
}

bool Loader::RestageWeights(const Tile& tile) {
  bool changed = inputs_.where && Restage(*inputs_.where, kWhere, DType::kBool, tile, where_);
  changed |= inputs_.weights && Restage(*inputs_.weights, kWeights, dtype_, tile, weights_);
  return changed;
}

absl::Status Loader::LoadWeights(const Tile& tile) {
  Tile staged = tile;
  panel_.weight_strides = panel_.staged;
  if (weights_repeat_) {
    staged.steps = 1;
    panel_.weight_strides.step = 0;
  }
  if (!RestageWeights(staged)) return absl::OkStatus();
  const WeightRules& rules = plan_.recipe.weight_rules;
  if (Weigh(staged, where_.dense, rules.of_numbers)) return absl::OkStatus();
  const absl::Status status =
      rules.of_nans == rules.of_numbers ? FirstBadWeight(rules.of_numbers) : WeighBesideNans(tile);
  weights_.key = {};  // The next tile must be checked again, even if it has the same weights.
  return status;
}

absl::Status Loader::WeighBesideNans(const Tile& tile) {
  panel_.weight_strides = panel_.staged;
  RestageWeights(tile);
  TENFOLD_ASSIGN_OR_RETURN(const Dense values,
                           ReadValues(tile, Locate(inputs_.input, kInput, tile)));
  movers_.For(element_).mark_numbers(values.data, where_.dense.data,
                                     tile.extent * tiling_.inner_cells * tile.steps, numbers_);
  const WeightRules& rules = plan_.recipe.weight_rules;
  if (!Weigh(tile, {numbers_}, rules.of_numbers)) return FirstBadWeight(rules.of_numbers);
  if (rules.of_nans == WeightRule::kUnchecked) return absl::OkStatus();
  return Weigh(tile, where_.dense, rules.of_nans) ? absl::OkStatus()
                                                  : FirstBadWeight(rules.of_nans);
}

bool Loader::Weigh(const Tile& tile, Dense mask, WeightRule rule) {
  const ElementMovers& movers = movers_.For(element_);
  const int64_t count = tile.extent * tiling_.inner_cells * tile.steps;
  const Weighing weighing = movers.weigh(weights_.dense.data, weights_.dense.ahead, mask.data,
                                         mask.ahead, count, LeastWeight(rule), validity_);
  all_masked_ = !weighing.some;
  panel_.weights = validity_;
  if (transposed_validity_ != nullptr) {
    movers.transpose(validity_, tiling_.SlotsOf(tile.extent), tile.steps, tile.steps, 0,
                     transposed_validity_);
    panel_.weights = transposed_validity_;
  }
  return weighing.good;
}

absl::Status Loader::FirstBadWeight(WeightRule rule) const {
  for (int64_t i = 0;; ++i) {
    const double weight = LoadReal(validity_, dtype_, i);
    if (!std::isfinite(weight) || weight < LeastWeight(rule)) return BadWeight(weight);
  }
}

std::optional<GradientSink> Loader::DirectSink(const Tile& tile, std::byte* tensor) const {
  const std::optional<Panel::Strides> strides = StridesInPlace(kGradient);
  const int64_t lanes = movers_.lanes;
  if (!strides || transposed_ != nullptr || signature_.abs ||
      ComputedAs(signature_.input) != dtype_ || panel_.tail != 0) {
    return std::nullopt;
  }
  // Memory takes whole cache lines, so narrower vectors must follow one another.
  if (lanes * SizeOf(dtype_) < kCacheLine && strides->step != lanes) return std::nullopt;
  const int64_t all =
      tile.origin[kGradient] | strides->group | strides->step | tiling_.SlotsOf(tile.extent);
  if ((all & (lanes - 1)) != 0) return std::nullopt;
  return GradientSink{tensor + tile.origin[kGradient] * SizeOf(dtype_), *strides, nullptr, true};
}

void Loader::StoreGradient(const Tile& tile, std::byte* gradient, bool stream,
                           std::byte* tensor) const {
  const ElementMovers& movers = movers_.For(element_);
  const Region region = tiling_.RegionOf(tile, kGradient);
  if (transposed_ != nullptr) {
    movers.untranspose(gradient, tiling_.SlotsOf(tile.extent), tile.steps, values_);
    gradient = values_;
  }
  if (signature_.abs) movers.apply_signs(transformer_.signs(), region.count(), gradient);
  const DType stored = ComputedAs(signature_.input);
  stage_.Write(gradient, dtype_, region, stored, stream,
               tensor + tile.origin[kGradient] * SizeOf(stored));
}

}  // namespace tenfold::cpu
