#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tenfold/core/reduction.h"
#include "tenfold/kernels/plan/bins.h"
#include "tenfold/kernels/plan/formula.h"
#include "tenfold/kernels/plan/pick.h"

namespace tenfold {

inline constexpr size_t kMaxOps = 32;
inline constexpr size_t kMaxQuantiles = 4096;

// All that decides the arithmetic of a reduction, whatever the shapes. States merge if and only
// if their signatures and result shapes are equal.
struct Signature {
  std::vector<Op> ops;  // With their default parameters filled in.
  DType input = DType::kFloat32;
  std::optional<DType> cast;
  bool abs = false;
  bool subtracts = false;
  bool weighted = false;
  bool wide_weights = false;  // The weights need float64.
  bool placed = false;        // Indices count through a tensor that the input is a piece of.

  bool operator==(const Signature&) const = default;
};

// "var(correction=1), amax of float32"
std::string ToString(const Signature& signature);

enum class Purpose : uint8_t {
  kResults,  // Only the results are wanted, which allows cheaper accumulators.
  kStates,   // The states must also serve merging and gradients.
};

// One accumulator to run over the input.
struct Job {
  Accumulator accumulator;
  Element element;
  FoldParams params;

  bool operator==(const Job&) const = default;
};

// One result tensor.
struct Output {
  std::string name;  // "var", or "max.indices" where an op has two.
  Formula formula;
  int job;  // Or its binning.
  Params params;
  DType dtype;
  bool needs_elements;  // It has no value for a reduced dim of size 0.
  int op;               // In the signature.
  Interpolation interpolation;

  bool HasGradient() const { return IsFloating(dtype) && !IsBinned(formula); }
};

// The accumulators that a signature needs, each once, and the results to make from them.
struct Recipe {
  Signature signature;
  std::vector<Job> jobs;
  std::vector<Output> outputs;
  WeightRules weight_rules;
  bool gives_indices = false;
  bool orders = false;  // Some outputs are order statistics, which have no job and no state.
  KeyKind keys = KeyKind::kFloat32;
  std::vector<Binning> binnings = {};

  bool OnlyFolds() const { return !orders && binnings.empty(); }
  // Per result, of all binnings. In exported states they follow those of the jobs.
  int64_t CountBytes() const;
};

absl::StatusOr<Recipe> MakeRecipe(Signature signature, Purpose purpose);

// Fails for a recipe with order statistics, or with bins that depend on the input.
absl::Status CheckHasState(const Recipe& recipe);

// Refuses counts that would pass the limit on a tensor's elements.
absl::Status CheckCountsFit(const Recipe& recipe, int64_t result_count);

constexpr Element ElementOf(KeyKind kind) {
  if (kind == KeyKind::kFloat32) return Element::kFloat32;
  return kind == KeyKind::kFloat64 ? Element::kFloat64 : Element::kInt64;
}

// Whether the signature's cast can change a value.
bool Rounds(const Signature& signature);

// Whether an integer that the output's formula gives holds the bits of a uint64.
inline bool GivesUnsigned(const Output& output) {
  return output.params.is_unsigned && output.formula != Formula::kExtremeIndex;
}

// The dtype that elements of this kind have in a tile.
DType TileDType(Element element, bool is_unsigned);

// The dtype of a gradient, and of results that keep their input's dtype.
constexpr DType ComputedAs(DType dtype) { return IsFloat8(dtype) ? DType::kFloat32 : dtype; }

}  // namespace tenfold
