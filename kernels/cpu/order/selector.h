#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "hwy/contrib/sort/vqsort.h"
#include "tenfold/core/shape.h"
#include "tenfold/kernels/cpu/order/key_kernels.h"
#include "tenfold/kernels/ops/order.h"

namespace tenfold::cpu {

// Places to sample. They decide how long a selection takes, and never what it finds.
class Sampler {
 public:
  explicit Sampler(uint64_t seed = 0) : state_(seed * 0xD1342543DE82EF95U) {}

  // One from the `index`th of `samples` equal stretches of `count`.
  int64_t Place(int64_t index, int64_t samples, int64_t count) {
    // A hash of a counter, so that no place waits for the one before it.
    state_ += 0x9E3779B97F4A7C15U;
    const uint64_t random = (state_ ^ state_ >> 29) * 6364136223846793005U;
    const int64_t stretch = count / samples;
    return index * stretch +
           static_cast<int64_t>(static_cast<unsigned __int128>(random) * stretch >> 64);
  }

 private:
  uint64_t state_;
};

// The search for the keys at a choice's ranks, among ever fewer keys.
template <class Key>
struct Search {
  order::Choice* choice;
  int first = 0;  // The ends [first, end) are still to be found...
  int end = 0;
  int64_t skipped = 0;  // ...and this many smaller keys are out of the search.

  bool done() const { return first >= end; }
  int64_t RankOf(int which) const { return choice->rank[which] - skipped; }

  // Two ranks in a sample of `count` keys that probably enclose those sought. They may lie outside.
  std::array<int64_t, 2> SampleRanks(int64_t samples, int64_t count, int64_t margin) const {
    const auto middle =
        static_cast<int64_t>(static_cast<double>(RankOf(first)) / static_cast<double>(count) *
                             static_cast<double>(samples));
    return {middle - margin, middle + margin};
  }

  // Goes on with the keys that a sift kept. False, with no change, if the pivots missed a rank.
  bool Narrow(const std::array<Key, 2>& pivots, const Sifted& sifted) {
    if (RankOf(first) < sifted.low.below || RankOf(end - 1) >= sifted.high.through) return false;
    while (!done() && RankOf(first) < sifted.low.through) choice->key[first++] = pivots[0];
    while (!done() && RankOf(end - 1) >= sifted.high.below) choice->key[--end] = pivots[1];
    skipped += sifted.low.through;
    return true;
  }

  void ReadFrom(const Key* sorted) {
    for (; !done(); ++first) choice->key[first] = sorted[RankOf(first)];
  }
};

// Selects among keys in memory: two pivots from a sample, one pass that keeps what lies between
// them, and again. Keys equal to a pivot are only counted, so ties make it faster. One per thread.
template <class Key>
class Selector {
 public:
  void Sort(Key* keys, int64_t count) const { sorter_(keys, count, hwy::SortAscending()); }

  // Each buffer has room for `count` keys and a vector. The second may be `keys` itself.
  void Finish(Search<Key> search, const Key* keys, int64_t count, std::array<Key*, 2> buffers) {
    // Bounds the work on keys that happen to fool every sample.
    constexpr int kMostRounds = 24;
    for (int round = 0; count > kMostCompared && !search.done() && round < kMostRounds; ++round) {
      std::array<Key, 2> pivots = Pivots(search, keys, count);
      Sifted sifted = kernels_.sift(keys, count, pivots[0], pivots[1], buffers[0]);
      while (!search.Narrow(pivots, sifted)) {
        // The ranks lie to one side, so this cannot miss again.
        pivots = search.RankOf(search.first) < sifted.low.below
                     ? std::array{std::numeric_limits<Key>::min(), pivots[0]}
                     : std::array{pivots[1], std::numeric_limits<Key>::max()};
        sifted = kernels_.sift(keys, count, pivots[0], pivots[1], buffers[0]);
      }
      keys = buffers[0];
      count = sifted.kept();
      std::swap(buffers[0], buffers[1]);
    }
    if (search.done()) return;
    if (count <= kMostCompared) {
      const std::array<Key, 2> found = kernels_.select(
          keys, count, {search.RankOf(search.first), search.RankOf(search.end - 1)});
      std::copy_n(found.begin(), search.end - search.first, search.choice->key + search.first);
      return;
    }
    std::copy_n(keys, count, buffers[0]);
    Sort(buffers[0], count);
    search.ReadFrom(buffers[0]);
  }

 private:
  static constexpr int64_t kMostCompared = 64;
  static constexpr int64_t kMostSamples = 256;

  // Comparing all pairs of the sample takes about as many steps as the pass that follows.
  std::array<Key, 2> Pivots(const Search<Key>& search, const Key* keys, int64_t count) {
    const int64_t samples = std::min(kMostSamples, RoundUp(std::lround(std::sqrt(count)), 16));
    Sampler sampler = sampler_;
    for (int64_t i = 0; i < samples; ++i) sample_[i] = keys[sampler.Place(i, samples, count)];
    sampler_ = sampler;
    const auto margin = static_cast<int64_t>(0.8 * std::sqrt(samples));
    return kernels_.select(sample_.data(), samples, search.SampleRanks(samples, count, margin));
  }

  const KeyKernels<Key>& kernels_ = BestKeyKernels(Key());
  hwy::Sorter sorter_;
  Sampler sampler_;
  std::array<Key, kMostSamples> sample_;
};

// Makes all the choices of one slice from its sorted keys.
template <class Key>
void ChooseFromSorted(const std::vector<Pick>& picks, const order::Census& census,
                      const Key* sorted, order::Choice* choices) {
  for (const Pick& pick : picks) {
    order::Choice& choice = *choices++;
    order::Aim(pick, census, choice);
    if (pick.statistic == Statistic::kMode) {
      choice.rank[0] = choice.rank[1] = order::ModeRank(sorted, census.count);
    }
    Search<Key>{&choice, 0, choice.ends()}.ReadFrom(sorted);
  }
}

}  // namespace tenfold::cpu
