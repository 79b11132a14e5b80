#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tenfold/core/dtype.h"
#include "tenfold/kernels/plan/formula.h"

// What the drivers, which are plain C++, call in the code that is compiled once per SIMD target.
//
// A *group* is one vector's worth of lanes. An array of states or slopes is laid out as
// [group][field][lane] in 8-byte words, so drivers can move states without knowing their meaning.
namespace tenfold::cpu {

inline constexpr int64_t kWordBytes = 8;
inline constexpr int64_t kCacheLine = 64;
// Bounds the length of a chain of additions, which the accuracy of float64 sums relies on. A tile
// of float32 may have twice this.
inline constexpr int64_t kMaxLaneBytes = 512;

// Wide columns are read this many rows at a time. Fewer rows suit memory better, but leave more
// merging, which only the accumulators with the least arithmetic can afford.
inline constexpr int64_t kColumnSteps = 8;
inline constexpr int64_t kLightColumnSteps = 4;
constexpr bool IsLight(Accumulator a) {
  return a == Accumulator::kSum || a == Accumulator::kSquareSum || a == Accumulator::kRange;
}

// A tile as the kernels see it: the element of (group, step, lane) is at
// group * strides.group + step * strides.step + lane. Lanes past the tile's edge hold anything.
struct Panel {
  struct Strides {
    int64_t group = 0;
    int64_t step = 0;
  };

  const std::byte* values = nullptr;
  Strides strides;
  const std::byte* weights = nullptr;  // Of the elements' type; 0 masks. Null if all are 1.
  Strides weight_strides;
  Strides staged;  // Of a tile in a buffer, such as a gradient.
  int64_t groups = 0;
  int64_t steps = 0;
  // After the full steps, one more has only its first `tail - group * tail_shrink` lanes.
  int64_t tail = 0;
  int64_t tail_shrink = 0;
  // What to prefetch, a vector's worth per step; here the strides count bytes.
  struct Fetch {
    uintptr_t first = 0;
    Strides strides = {};
    // Groups from `turn` on fetch `jump` bytes further.
    int64_t turn = 0;
    int64_t jump = 0;
  } fetch;
  // An element's position is first_position + lane_positions[its slot] + step * step_position.
  const double* lane_positions = nullptr;
  double first_position = 0;
  double step_position = 1;

  // Makes further passes prefetch something that is in the cache already.
  void StopFetching() { fetch = {reinterpret_cast<uintptr_t>(this)}; }
};

// Where a gradient kernel puts its values.
struct GradientSink {
  std::byte* values;
  Panel::Strides strides;
  const std::byte* addend = nullptr;  // Added to them. Has the panel's `staged` strides.
  bool streams = false;               // Every vector is whole cache lines, and bypasses the caches.
};

struct AccumulatorKernels {
  int64_t fields = 0;
  // Replaces `states` with those of the panel, or with `merge` joins the two.
  void (*fold)(const Panel&, const FoldParams&, bool merge, std::byte* states) = nullptr;
  void (*merge)(const std::byte* a, const std::byte* b, int64_t groups, const FoldParams&,
                std::byte* out) = nullptr;
};

struct FormulaKernels {
  bool gives_integers = false;  // `finish` writes int64 rather than float64.
  // False if one of the first `count` states has no result.
  bool (*finish)(const std::byte* states, int64_t count, const Params&, std::byte* out) = nullptr;
  // Whether it can be the shortcut for all of the first `count` states.
  bool (*matches)(const std::byte* states, int64_t count) = nullptr;
  int64_t slope_fields = 0;
  void (*prepare)(const std::byte* states, const std::byte* incoming, int64_t groups, const Params&,
                  std::byte* slopes) = nullptr;
  void (*gradient)(const Panel&, const std::byte* slopes, const Params&,
                   const GradientSink&) = nullptr;
};

struct OpKernels {
  std::array<AccumulatorKernels, static_cast<size_t>(Accumulator::kEnd)> accumulators;
  std::array<FormulaKernels, static_cast<size_t>(Formula::kEnd)> formulas;
};

// Converts `count` elements; false if one does not fit an integer type. Here and below, memory is
// prefetched `ahead` bytes after what is read.
using Converter = bool (*)(const std::byte* from, int64_t count, int64_t ahead, std::byte* to);

struct Weighing {
  bool good;  // Every weight that the mask leaves is finite, and at least `least`.
  bool some;  // Not all that was written is 0.
};

// Loops over dense arrays of float32, float64 or int64.
struct ElementMovers {
  // Turns `rows` runs of `steps` elements, `pitch` apart, into [group][step][lane], and back into
  // dense rows. Both may write up to a group of steps past the end.
  void (*transpose)(const std::byte* from, int64_t rows, int64_t steps, int64_t pitch,
                    int64_t ahead, std::byte* to);
  void (*untranspose)(const std::byte* from, int64_t rows, int64_t steps, std::byte* to);
  // Into exactly [column][row]. There are at least as many rows as lanes.
  void (*transpose_matrix)(const std::byte* from, int64_t rows, int64_t columns, int64_t pitch,
                           std::byte* to);
  // Writes `weights` where `mask` is set and 0 elsewhere; either may be null.
  Weighing (*weigh)(const std::byte* weights, int64_t weights_ahead, const std::byte* mask,
                    int64_t mask_ahead, int64_t count, double least, std::byte* to);
  // A bool for each value: it is not NaN, and `mask`, which may be null, is set.
  void (*mark_numbers)(const std::byte* values, const std::byte* mask, int64_t count,
                       std::byte* to);
  void (*magnitudes)(const std::byte* from, int64_t count, std::byte* to);
  // Multiplies by the signs of `signs`.
  void (*apply_signs)(const std::byte* signs, int64_t count, std::byte* values);
};

struct Movers {
  const char* target = "";
  int64_t lanes = 0;
  // [from][to], where at least one is float32, float64, int64 or uint64, or both are bool.
  std::array<std::array<Converter, kDTypeCount + 1>, kDTypeCount + 1> convert = {};
  std::array<ElementMovers, kElementCount> elements = {};
  // a - b as float64, by whether each is float64 rather than float32.
  using Subtracter = void (*)(const std::byte* a, int64_t a_ahead, const std::byte* b,
                              int64_t b_ahead, int64_t count, std::byte* to);
  std::array<std::array<Subtracter, 2>, 2> subtract = {};
  // Float32 numbers with the signs of these float64 ones, which a conversion could round to 0.
  void (*narrow_signs)(const std::byte* from, int64_t count, std::byte* to) = nullptr;
  // Parts the states of `groups` pairs of groups into the even and the odd slots.
  void (*unzip)(const std::byte* states, int64_t groups, int64_t fields, std::byte* even,
                std::byte* odd) = nullptr;
  // A copy that bypasses the caches, visible to other threads after `flush`.
  void (*stream)(const std::byte* from, int64_t bytes, std::byte* to) = nullptr;
  void (*flush)() = nullptr;

  Converter ConverterFor(DType from, DType to) const {
    return convert[static_cast<size_t>(from)][static_cast<size_t>(to)];
  }
  const ElementMovers& For(Element element) const { return elements[static_cast<size_t>(element)]; }
};

// Each is that of the best target that the CPU runs.
const Movers& BestMovers();
const OpKernels& BestFloat32Kernels();
const OpKernels& BestFloat64Kernels();
const OpKernels& BestInt64Kernels();

inline const OpKernels& BestKernels(Element element) {
  if (element == Element::kInt64) return BestInt64Kernels();
  return element == Element::kFloat32 ? BestFloat32Kernels() : BestFloat64Kernels();
}

}  // namespace tenfold::cpu
