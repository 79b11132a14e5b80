#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "hwy/contrib/sort/vqsort.h"
#include "tenfold/kernels/cpu/order/key_kernels.h"
#include "tenfold/kernels/ops/order.h"

namespace tenfold::cpu {

// Places to sample. They decide how long a selection takes, and never what it finds.
class Sampler {
 public:
  // One from the `index`th of `samples` equal stretches of `count`.
  int64_t Place(int64_t index, int64_t samples, int64_t count) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    const int64_t stretch = count / samples;
    return index * stretch +
           static_cast<int64_t>(static_cast<unsigned __int128>(state_) * stretch >> 64);
  }

 private:
  uint64_t state_ = 1;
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

  // Two keys of a sorted sample of `count` keys that probably enclose the ranks.
  std::array<Key, 2> Pivots(const Key* sample, int64_t samples, int64_t count,
                            int64_t margin) const {
    const auto middle =
        static_cast<int64_t>(static_cast<double>(RankOf(first)) / static_cast<double>(count) *
                             static_cast<double>(samples));
    return {middle >= margin ? sample[middle - margin] : std::numeric_limits<Key>::min(),
            middle + margin < samples ? sample[middle + margin] : std::numeric_limits<Key>::max()};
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
    int64_t spread = 1;
    for (int round = 0; count > kMostForQuickselect && !search.done() && round < kMostRounds;
         ++round) {
      const int64_t samples = count >= 1 << 14 ? kMostSorted : 64;
      for (int64_t i = 0; i < samples; ++i) sample_[i] = keys[sampler_.Place(i, samples, count)];
      Sort(sample_.data(), samples);
      const auto margin = spread * static_cast<int64_t>(std::sqrt(samples));
      const std::array<Key, 2> pivots = search.Pivots(sample_.data(), samples, count, margin);
      const Sifted sifted = kernels_.sift(keys, count, pivots[0], pivots[1], buffers[0]);
      if (!search.Narrow(pivots, sifted)) {
        spread *= 2;
        continue;
      }
      spread = 1;
      keys = buffers[0];
      count = sifted.kept();
      std::swap(buffers[0], buffers[1]);
    }
    if (search.done()) return;
    if (count <= kMostForQuickselect) {
      const std::array<Key, 2> found =
          kernels_.select(keys, count, search.RankOf(search.first), buffers[0], buffers[1]);
      std::copy_n(found.begin(), search.end - search.first, search.choice->key + search.first);
      return;
    }
    std::copy_n(keys, count, buffers[0]);
    Sort(buffers[0], count);
    search.ReadFrom(buffers[0]);
  }

 private:
  // About as many as a sorting network takes.
  static constexpr int64_t kMostSorted = 256;
  // Up to here its further passes cost less than sorting a sample, for which Highway 1.0 makes a
  // system call.
  static constexpr int64_t kMostForQuickselect = 4096;

  const KeyKernels<Key>& kernels_ = BestKeyKernels(Key());
  hwy::Sorter sorter_;
  Sampler sampler_;
  std::array<Key, kMostSorted> sample_;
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
