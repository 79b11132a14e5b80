#pragma once

#include <cstddef>
#include <cstdint>

#include "tenfold/core/element.h"
#include "tenfold/kernels/cuda/tuning.h"
#include "tenfold/kernels/plan/formula.h"
#include "tenfold/kernels/plan/operand.h"

// What the drivers, which are plain C++, hand to the kernels.
namespace tenfold::cuda {

// Kernels walk one more operand than a plan has: the index along the step axis.
inline constexpr int kStepIndex = kPosition + 1;
inline constexpr int kWalked = kStepIndex + 1;

// One axis, as a digit of a flat index. index / size is (mulhi(index, magic) + index) >> shift.
struct Digit {
  int64_t size;
  uint64_t magic;
  int shift;
  int64_t strides[kWalked];
};

// The plan's axes, of which the step axis gives two.
inline constexpr int kMostDigits = 33;

// How a block's threads share its `width` results, `lanes` to each.
struct Team {
  int lanes = 1;
  int width = 1;
  bool along = false;  // Neighbouring threads share a result, and `lanes` is a power of two.
};

// One reduced axis gives the *steps* of a tile. The tiles of a slice are numbered, and a result's
// lanes take them in turn. Element k of a tile is k / 4 * quad_hop + k % 4 * hop steps after its
// first, so that neighbouring lanes read neighbouring memory.
struct Geometry {
  Team team;
  int result_digits = 0;  // These come first in `digits`, and then the tiles'. Innermost first.
  int tile_digits = 0;
  int hop = 1;
  int quad_hop = kQuad;
  int length = 0;  // Of the longest tile.
  int64_t steps = 0;
  int64_t results = 0;
  int64_t tiles = 0;
  int64_t result_blocks = 0;
  int64_t splits = 1;  // Blocks per result.
  int64_t tiles_per_split = 0;
  int64_t first_position = 0;
  int64_t step_strides[kWalked] = {};
  Digit digits[kMostDigits];
};

struct View {
  std::byte* first = nullptr;
  DType dtype = DType::kFloat32;
  bool in_quads = false;  // Each four elements of a tile are adjacent and aligned.
};

// In host memory. Kernels write it only when they fail; of several culprits, any may be named.
struct Faults {
  bool bad_weight;
  bool misfit;
  DType misfit_dtype;
  int without_result;  // One more than an output's index, as is the next.
  int too_large;
  double weight;
  uint64_t misfit_bits;
};

struct Sources {
  View input, where, weights, minus;
  bool abs = false;
  bool rounds = false;
  DType cast = DType::kFloat32;
  WeightRules weight_rules = {};
  Faults* faults = nullptr;
};

struct Destination {
  Formula formula;
  Params params;
  bool is_unsigned;
  int output;
  DType dtype;
  std::byte* first;
};

// Where a kernel puts what it has learned about each result.
struct Delivery {
  static constexpr int kMostResults = 8;

  uint64_t* states = nullptr;  // [split][field][result]
  Faults* faults = nullptr;
  int count = 0;
  Destination results[kMostResults];
};

struct FoldArguments {
  int64_t first_block;
  FoldParams params;
  Sources sources;
  Delivery delivery;
  Geometry geometry;
};

struct MergeArguments {
  int64_t first_block;
  FoldParams params;
  Team team;
  int64_t results;
  const uint64_t* parts;  // [part][field][result]
  int64_t part_count;
  int64_t part_words;
  Delivery delivery;
};

struct GradientTerm {
  Formula formula;
  Params params;
  bool needs_state;
  DType incoming_dtype;
  const std::byte* incoming;  // Null stands for ones.
  const uint64_t* states;     // [field][result]
};

struct BackwardArguments {
  static constexpr int kMostTerms = 64;

  int64_t first_block;
  bool reads_elements;
  int term_count;
  View gradient;
  Sources sources;
  Geometry geometry;
  GradientTerm terms[kMostTerms];
};

struct CopyArguments {
  int64_t first_block;
  std::byte* strided;
  std::byte* dense;
  bool to_dense;
  int element_bytes;
  int64_t first;  // The index in `strided` of the first dense element.
  int64_t count;
  int digit_count;
  Digit digits[kMostDigits];
};

// nvcc's host compiler is older than the drivers', and both must lay these out alike.
static_assert(sizeof(FoldArguments) == 3760 && sizeof(MergeArguments) == 672);
static_assert(sizeof(BackwardArguments) == 7776 && sizeof(CopyArguments) == 2960);
static_assert(sizeof(Faults) == 32);

}  // namespace tenfold::cuda
