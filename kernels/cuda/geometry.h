#pragma once

#include "tenfold/kernels/cuda/arguments.h"
#include "tenfold/kernels/plan/plan.h"

// Chooses the access pattern of a launch, from shapes, strides and alignment alone.
namespace tenfold::cuda {

enum class Sharing : uint8_t {
  kFold,        // A slice's threads merge their states, so they are as few as fill the GPU.
  kSpread,      // They do not, and each takes only a few tiles.
  kWholeSlice,  // A thread for every tile, if a block has that many.
};

Geometry GeometryOf(const Plan& plan, const Axes& axes, const Inputs& inputs, Element element,
                    Sharing sharing);

// For merging `parts` states of each of `results`.
Team MergeTeam(int64_t results, int64_t parts);

Digit DigitOf(const Axis& axis);

View ViewOf(const Geometry& geometry, Operand operand, std::byte* first, DType dtype);
Sources SourcesOf(const Geometry& geometry, const Recipe& recipe, const Inputs& inputs,
                  Faults* faults);

inline int64_t BlocksOf(const Geometry& g) { return g.result_blocks * g.splits; }
inline int64_t BlockElementsOf(const Geometry& g) {
  return g.team.width * g.tiles_per_split * g.length;
}

}  // namespace tenfold::cuda
