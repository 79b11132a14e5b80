#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tenfold/kernels/plan/pick.h"

// The loops over keys that are compiled once per SIMD target. They may read a vector past their
// input, and write one past their output.
namespace tenfold::cpu {

// How many keys are below a pivot, and how many are at most that.
struct Around {
  int64_t below = 0;
  int64_t through = 0;

  void operator+=(const Around& more) {
    below += more.below;
    through += more.through;
  }
};

struct Sifted {
  Around low, high;

  int64_t kept() const { return high.below > low.through ? high.below - low.through : 0; }
};

template <class Key>
struct KeyKernels {
  // `mask` may be null. Memory is prefetched `ahead` bytes after the values.
  void (*encode)(const std::byte* values, int64_t ahead, const std::byte* mask, int64_t count,
                 KeyKind, Key* keys);
  Key (*largest)(const Key* keys, int64_t count);
  Around (*count)(const Key* keys, int64_t count, Key pivot);
  // Also copies the keys that lie strictly between the pivots.
  Sifted (*sift)(const Key* keys, int64_t count, Key low, Key high, Key* kept);
  // The keys of two ranks, by comparing all pairs. A first rank below the keys' gives the least
  // Key, and a second above them the greatest.
  std::array<Key, 2> (*select)(const Key* keys, int64_t count, std::array<int64_t, 2> ranks);
  // The index of the `nth` key, from 0, that equals `key`. There is one.
  int64_t (*find)(const Key* keys, Key key, int64_t nth);

  // For short slices, one to a lane: `keys` and `ranks` are [step][slice], the others [slice].
  struct Lanes {
    const Key* keys;
    int64_t steps, slices;
  };
  void (*count_lanes)(const Lanes&, const Key* pivots, Key* below, Key* through);
  // Where a stable sort would put each key.
  void (*rank_lanes)(const Lanes&, Key* ranks);
  void (*take_lanes)(const Lanes&, const Key* ranks, const Key* wanted, Key* keys, Key* steps);
  // As order::ModeRank of each slice's first `counts` keys.
  void (*mode_lanes)(const Lanes&, const Key* counts, Key* ranks);
};

// Those of the best target that the CPU runs.
const KeyKernels<int32_t>& BestKeyKernels(int32_t);
const KeyKernels<int64_t>& BestKeyKernels(int64_t);

}  // namespace tenfold::cpu
