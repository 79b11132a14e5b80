#pragma once

#include <optional>

#include "absl/status/status.h"
#include "tenfold/kernels/cpu/kernel_table.h"
#include "tenfold/kernels/cpu/stage.h"
#include "tenfold/kernels/cpu/tiling.h"
#include "tenfold/kernels/cpu/transformer.h"
#include "tenfold/kernels/plan/plan.h"

namespace tenfold::cpu {

// Makes panels of tiles. Plain float32 and float64 are read where they lie. Other dtypes, odd
// strides, `minus`, `abs`, casts, `where` and `weights` all pass through buffers of one tile, so
// no kernel needs a variant for them. One per thread.
class Loader {
 public:
  Loader(const Plan& plan, const Tiling& tiling, const Inputs& inputs, const Movers& movers,
         Scratch& scratch);

  // Fills the tables that depend on the tiling alone. Call it once, before Load.
  void Prepare();

  // Makes panel() that of `tile`. Values that were not wanted must not be read.
  enum class Values : uint8_t { kNone, kIfValid, kAll };
  absl::Status Load(const Tile& tile, const PerOperand& next, Element element, Values wanted);
  Panel& panel() { return panel_; }
  bool all_masked() const { return all_masked_; }
  Element element() const { return element_; }

  // A panel of `groups` groups with no elements.
  Panel EmptyPanel(int64_t groups) const;

  // The tile's place in the row-major gradient `tensor`, if a kernel can stream to it directly.
  std::optional<GradientSink> DirectSink(const Tile& tile, std::byte* tensor) const;
  // Otherwise this takes it there from the panel's `staged` strides. Overwrites `gradient`.
  void StoreGradient(const Tile& tile, std::byte* gradient, bool stream, std::byte* tensor) const;

  // The words that a tile takes, as a panel or dense.
  int64_t capacity() const { return capacity_; }

 private:
  // An operand's tile. A broadcast operand often has the same one again and again.
  struct Staged {
    std::byte* buffer = nullptr;
    Dense dense = {};
    std::array<int64_t, 4> key = {};
  };

  void Shape(const Tile& tile);
  Dense Locate(const TensorRef& tensor, Operand operand, const Tile& tile) const;
  // True if `staged` now holds other elements than before.
  bool Restage(const TensorRef& tensor, Operand operand, DType wanted, const Tile& tile,
               Staged& staged) const;
  // The strides of a panel that is an operand's own memory, if its lanes lie side by side there.
  std::optional<Panel::Strides> StridesInPlace(Operand operand) const;
  void Present(Dense dense, Panel::Strides strides, const Tile& tile);
  // Lets the kernel prefetch the next tile's input. False if it has no way to.
  bool AimFetch(Dense input, Panel::Strides strides);
  // The tile's elements after `minus`, `abs` and the cast, in the order of its region.
  absl::StatusOr<Dense> ReadValues(const Tile& tile, Dense input);
  absl::Status LoadWeights(const Tile& tile);
  // True if the mask or the weights are now others than before.
  bool RestageWeights(const Tile& tile);
  // Makes the staged weights under `mask` the panel's. False if one of them breaks the rule.
  bool Weigh(const Tile& tile, Dense mask, WeightRule rule);
  // After Weigh was false.
  absl::Status FirstBadWeight(WeightRule rule) const;
  // The slower way, for a tile with a bad weight that may be that of a NaN.
  absl::Status WeighBesideNans(const Tile& tile);

  const Plan& plan_;
  const Signature& signature_;
  const Tiling& tiling_;
  const Inputs& inputs_;
  const Movers& movers_;
  const int64_t capacity_;
  std::array<bool, kGradient + 1> lanes_adjoin_ = {};
  bool weights_repeat_ = false;  // Every step has the same, and so only one is staged.
  bool all_masked_ = false;
  Stage stage_;
  Transformer transformer_;

  std::byte* values_;
  std::byte* transposed_ = nullptr;
  std::byte* validity_ = nullptr;
  std::byte* transposed_validity_ = nullptr;
  std::byte* numbers_ = nullptr;  // A mask without the NaNs.
  Staged where_, weights_, minus_;
  double* lane_positions_;

  Panel panel_;
  const PerOperand* next_ = nullptr;
  Element element_ = Element::kFloat32;
  DType dtype_ = DType::kFloat32;
};

}  // namespace tenfold::cpu
