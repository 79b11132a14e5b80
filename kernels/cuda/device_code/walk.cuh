#pragma once

// Which result and which tiles a thread works on, and where they lie.

#include "tenfold/kernels/cuda/device_code/ops.cuh"

namespace tenfold::cuda {

// An index into every operand. The compiler drops those that a kernel does not use.
struct Place {
  int64_t at[kWalked] = {};
};

TENFOLD_OP Place Moved(Place place, const Digit* digits, int count, uint64_t index) {
#pragma unroll 1
  for (int d = 0; d < count; ++d) {
    const Digit& digit = digits[d];
    const uint64_t rest =
        d + 1 < count ? (__umul64hi(index, digit.magic) + index) >> digit.shift : 0;
    const auto here = static_cast<int64_t>(index - rest * digit.size);
#pragma unroll
    for (int i = 0; i < kWalked; ++i) place.at[i] += here * digit.strides[i];
    index = rest;
  }
  return place;
}

// A thread's part in its team. Threads left over in a block are not `active`.
struct Seat {
  int lane;
  int64_t result;  // In the order of the walk.
  bool active;
};

TENFOLD_OP Seat SeatOf(const Team& team, int64_t result_block, int64_t results) {
  const auto thread = static_cast<int>(threadIdx.x);
  const int lane = team.along ? thread % team.lanes : thread / team.width;
  const int slot = team.along ? thread / team.lanes : thread % team.width;
  const int64_t result = result_block * team.width + slot;
  return {lane, result, lane < team.lanes && result < results};
}

// A thread's tiles. It has at least one, which may be empty, so that all reach every barrier.
class Walk {
 public:
  TENFOLD_OP Walk(const Geometry& g, int64_t first_block) : g_(g) {
    const int64_t block = first_block + blockIdx.x;
    split_ = g.splits > 1 ? block / g.result_blocks : 0;
    seat_ = SeatOf(g.team, block - split_ * g.result_blocks, g.results);
    if (seat_.active) origin_ = Moved({}, g.digits, g.result_digits, seat_.result);
    tile_ = split_ * g.tiles_per_split + seat_.lane;
    end_ = seat_.active ? Min(g.tiles, (split_ + 1) * g.tiles_per_split) : 0;
  }

  TENFOLD_OP const Seat& seat() const { return seat_; }
  TENFOLD_OP int64_t split() const { return split_; }
  // In the row-major results.
  TENFOLD_OP int64_t result() const { return origin_.at[kResult]; }

  TENFOLD_OP Place TilePlace() const {
    if (tile_ < end_) return Moved(origin_, g_.digits + g_.result_digits, g_.tile_digits, tile_);
    Place past = origin_;
    past.at[kStepIndex] = g_.steps;
    return past;
  }

  TENFOLD_OP bool Next() { return (tile_ += g_.team.lanes) < end_; }

 private:
  const Geometry& g_;
  Seat seat_;
  Place origin_;
  int64_t split_, tile_, end_;
};

// How many steps element k of a tile lies after its first.
TENFOLD_OP int StepOf(const Geometry& g, int k) {
  return k / kQuad * g.quad_hop + k % kQuad * g.hop;
}

// A bit for each of a tile's first kLength elements that lies within the tensor.
template <int kLength>
TENFOLD_OP unsigned Present(const Geometry& g, const Place& place) {
  const int64_t left = g.steps - place.at[kStepIndex];
  if (StepOf(g, kLength - 1) < left) return (1U << kLength) - 1;
  unsigned present = 0;
#pragma unroll
  for (int k = 0; k < kLength; ++k) present |= StepOf(g, k) < static_cast<int>(left) ? 1U << k : 0;
  return present;
}

TENFOLD_OP bool Has(unsigned bits, int k) { return (bits >> k & 1) != 0; }

}  // namespace tenfold::cuda
