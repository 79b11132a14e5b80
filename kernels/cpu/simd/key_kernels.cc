#include "tenfold/kernels/cpu/order/key_kernels.h"

#include <algorithm>
#include <limits>

#include "tenfold/kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tenfold/kernels/cpu/simd/key_kernels.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tenfold/kernels/cpu/simd/prefetch.h"
#include "tenfold/kernels/ops/order.h"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#include "tenfold/kernels/cpu/simd/runs.inc"

template <class Key>
struct Loops {
  using Tag = hn::ScalableTag<Key>;
  using V = hn::Vec<Tag>;
  using Lanes = typename KeyKernels<Key>::Lanes;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());

  static HWY_INLINE V Load(const Key* from) { return hn::LoadU(Tag(), from); }
  static HWY_INLINE void Store(V v, Key* to) { hn::StoreU(v, Tag(), to); }
  static HWY_INLINE V All(int64_t x) { return hn::Set(Tag(), static_cast<Key>(x)); }
  static HWY_INLINE int64_t Count(hn::Mask<Tag> mask) { return hn::CountTrue(Tag(), mask); }
  static HWY_INLINE V PlusOneIf(V sum, hn::Mask<Tag> mask) {
    if constexpr (HWY_TARGET <= HWY_AVX3) return hn::IfThenElse(mask, hn::Add(sum, All(1)), sum);
    return hn::Sub(sum, hn::VecFromMask(Tag(), mask));
  }

  // Calls `visit(keys, mask of the lanes that are keys)`. Some CPUs start no load before they know
  // where all earlier stores go, so several vectors are loaded first.
  template <int kBatch = 8, class Visit>
  static HWY_INLINE void ForEachVector(const Key* keys, int64_t count, Visit visit) {
    const auto all = [](auto mask) { return mask; };
    int64_t i = 0;
    for (; kBatch > 1 && i + kBatch * kLanes <= count; i += kBatch * kLanes) {
      V batch[kBatch];
      for (int k = 0; k < kBatch; ++k) batch[k] = Load(keys + i + k * kLanes);
#pragma GCC unroll 8
      for (int k = 0; k < kBatch; ++k) visit(batch[k], all);
    }
    for (; i + kLanes <= count; i += kLanes) visit(Load(keys + i), all);
    if (i == count) return;
    visit(Load(keys + i), [&](auto mask) { return hn::And(mask, hn::FirstN(Tag(), count - i)); });
  }

  // Counts the keys in each of the masks that `test(keys, inside, count)` gives to `count(i,
  // mask)`. In lanes, since moving a mask out of the vector unit takes longer than the comparison.
  template <size_t kTests, class Test>
  static HWY_INLINE std::array<int64_t, kTests> CountEach(const Key* keys, int64_t count,
                                                          Test test) {
    constexpr int64_t kMostInLanes = std::numeric_limits<int32_t>::max() / kLanes * kLanes;
    std::array<int64_t, kTests> counts = {};
    for (int64_t first = 0; first < count; first += kMostInLanes) {
      V sums[kTests];
      for (V& sum : sums) sum = All(0);
      ForEachVector(keys + first, std::min(kMostInLanes, count - first), [&](V v, auto inside) {
        test(v, inside, [&](size_t i, auto mask) { sums[i] = PlusOneIf(sums[i], inside(mask)); });
      });
      for (size_t i = 0; i < kTests; ++i) counts[i] += hn::GetLane(hn::SumOfLanes(Tag(), sums[i]));
    }
    return counts;
  }

  static HWY_FLATTEN void Encode(const std::byte* values, int64_t ahead,
                                 const std::byte* HWY_RESTRICT mask, int64_t count, KeyKind kind,
                                 Key* HWY_RESTRICT keys) {
    const auto fetch = [&](int64_t i) {
      Prefetch<kRun * sizeof(Key)>(values + i * sizeof(Key), ahead);
    };
    if (order::IsFloating(kind)) {
      const auto* from = reinterpret_cast<const hwy::MakeFloat<Key>*>(values);
      ForEachIndex(count, fetch, [&](int64_t i) { keys[i] = order::KeyOfFloat(from[i]); });
    } else if constexpr (sizeof(Key) == 8) {
      const auto* from = reinterpret_cast<const Key*>(values);
      ForEachIndex(count, fetch, [&](int64_t i) { keys[i] = order::KeyOfInteger(from[i], kind); });
    }
    if (mask == nullptr) return;
    for (int64_t i = 0; i < count; ++i) {
      keys[i] = mask[i] != std::byte{0} ? keys[i] : order::kMaskedKey<Key>;
    }
  }

  static HWY_FLATTEN Key Largest(const Key* keys, int64_t count) {
    const V least = All(std::numeric_limits<Key>::min());
    V chains[2] = {least, least};
    ForEachVector(keys, count, [&](V v, auto inside) {
      const V next =
          hn::Max(chains[0], hn::IfThenElse(inside(hn::FirstN(Tag(), kLanes)), v, least));
      chains[0] = chains[1];
      chains[1] = next;
    });
    return hn::GetLane(hn::MaxOfLanes(Tag(), hn::Max(chains[0], chains[1])));
  }

  static HWY_FLATTEN Around CountAround(const Key* keys, int64_t count, Key pivot) {
    const auto [below, above] = CountEach<2>(keys, count, [&](V v, auto, auto add) {
      add(0, hn::Lt(v, All(pivot)));
      add(1, hn::Gt(v, All(pivot)));
    });
    return {below, count - above};
  }

  static HWY_FLATTEN Sifted Sift(const Key* keys, int64_t count, Key low, Key high, Key* kept) {
    int64_t between = 0;
    const auto [below_low, above_low, above_high] =
        CountEach<3>(keys, count, [&](V v, auto inside, auto add) {
          const auto above = hn::Gt(v, All(low));
          const auto keep = inside(hn::And(above, hn::Lt(v, All(high))));
          add(0, hn::Lt(v, All(low)));
          add(1, above);
          add(2, hn::Gt(v, All(high)));
          // Some CPUs are slow to compress straight to memory.
          Store(hn::Compress(v, keep), kept + between);
          between += Count(keep);
        });
    const Around around_low{below_low, count - above_low};
    if (low == high) return {around_low, around_low};
    return {around_low, {around_low.through + between, count - above_high}};
  }

  // The key of a rank is the largest that has no more keys below it.
  static HWY_FLATTEN std::array<Key, 2> Select(const Key* keys, int64_t count,
                                               std::array<int64_t, 2> ranks) {
    V best[2] = {All(std::numeric_limits<Key>::min()), All(std::numeric_limits<Key>::min())};
    ForEachVector<1>(keys, count, [&](V v, auto inside) {
      V sums[4] = {All(0), All(0), All(0), All(0)};
      int64_t i = 0;
      for (; i + 4 <= count; i += 4) {
        for (int k = 0; k < 4; ++k) sums[k] = PlusOneIf(sums[k], hn::Gt(v, All(keys[i + k])));
      }
      for (; i < count; ++i) sums[0] = PlusOneIf(sums[0], hn::Gt(v, All(keys[i])));
      const V below = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
      for (int k = 0; k < 2; ++k) {
        const auto fits = inside(hn::Lt(below, All(ranks[k] + 1)));
        best[k] = hn::IfThenElse(fits, hn::Max(best[k], v), best[k]);
      }
    });
    return {hn::GetLane(hn::MaxOfLanes(Tag(), best[0])),
            ranks[1] < count ? hn::GetLane(hn::MaxOfLanes(Tag(), best[1]))
                             : std::numeric_limits<Key>::max()};
  }

  static HWY_FLATTEN int64_t Find(const Key* keys, Key key, int64_t nth) {
    int64_t i = 0;
    for (int64_t here = 0; (here = Count(hn::Eq(Load(keys + i), All(key)))) <= nth; i += kLanes) {
      nth -= here;
    }
    while (keys[i] != key || nth-- > 0) ++i;
    return i;
  }

  static HWY_INLINE V At(const Lanes& lanes, int64_t step, int64_t slice) {
    return Load(lanes.keys + step * lanes.slices + slice);
  }

  static HWY_INLINE void CountLane(const Lanes& lanes, int64_t slice, V pivot, V& below, V& above) {
    below = above = All(0);
    for (int64_t step = 0; step < lanes.steps; ++step) {
      below = PlusOneIf(below, hn::Lt(At(lanes, step, slice), pivot));
      above = PlusOneIf(above, hn::Gt(At(lanes, step, slice), pivot));
    }
  }

  static HWY_FLATTEN void CountLanes(const Lanes& given, const Key* pivots, Key* below,
                                     Key* through) {
    const Lanes lanes = given;
    for (int64_t slice = 0; slice < lanes.slices; slice += kLanes) {
      V less;
      V more;
      CountLane(lanes, slice, Load(pivots + slice), less, more);
      Store(less, below + slice);
      Store(hn::Sub(All(lanes.steps), more), through + slice);
    }
  }

  // Step by step, since a row's last vector spills into the next row.
  static HWY_FLATTEN void RankLanes(const Lanes& given, Key* ranks) {
    const Lanes lanes = given;
    for (int64_t step = 0; step < lanes.steps; ++step) {
      for (int64_t slice = 0; slice < lanes.slices; slice += kLanes) {
        const V key = At(lanes, step, slice);
        V overtaken = All(0);
        V rank = All(step);
        for (int64_t i = 0; i < step; ++i) {
          overtaken = PlusOneIf(overtaken, hn::Gt(At(lanes, i, slice), key));
        }
        for (int64_t i = step + 1; i < lanes.steps; ++i) {
          rank = PlusOneIf(rank, hn::Lt(At(lanes, i, slice), key));
        }
        Store(hn::Sub(rank, overtaken), ranks + step * lanes.slices + slice);
      }
    }
  }

  static HWY_FLATTEN void TakeLanes(const Lanes& given, const Key* ranks, const Key* wanted,
                                    Key* keys, Key* steps) {
    const Lanes lanes = given;
    for (int64_t slice = 0; slice < lanes.slices; slice += kLanes) {
      V key = All(0);
      V found = All(0);
      for (int64_t step = 0; step < lanes.steps; ++step) {
        const auto here = hn::Eq(Load(ranks + step * lanes.slices + slice), Load(wanted + slice));
        key = hn::IfThenElse(here, At(lanes, step, slice), key);
        found = hn::IfThenElse(here, All(step), found);
      }
      Store(key, keys + slice);
      Store(found, steps + slice);
    }
  }

  static HWY_FLATTEN void ModeLanes(const Lanes& given, const Key* counts, Key* ranks) {
    const Lanes lanes = given;
    for (int64_t slice = 0; slice < lanes.slices; slice += kLanes) {
      V best = All(-1);
      V longest = All(0);
      for (int64_t step = 0; step < lanes.steps; ++step) {
        V below;
        V above;
        CountLane(lanes, slice, At(lanes, step, slice), below, above);
        const V last = hn::Sub(All(lanes.steps - 1), above);
        const V length = hn::Sub(hn::Add(last, All(1)), below);
        const auto wins =
            hn::Or(hn::Gt(length, longest), hn::And(hn::Eq(length, longest), hn::Lt(last, best)));
        const auto better = hn::And(wins, hn::Lt(last, Load(counts + slice)));
        best = hn::IfThenElse(better, last, best);
        longest = hn::IfThenElse(better, length, longest);
      }
      Store(best, ranks + slice);
    }
  }

  static constexpr KeyKernels<Key> kTable = {Encode, Largest,    CountAround, Sift,      Select,
                                             Find,   CountLanes, RankLanes,   TakeLanes, ModeLanes};
};

}  // namespace

const KeyKernels<int32_t>* NarrowKeyKernels() { return &Loops<int32_t>::kTable; }
const KeyKernels<int64_t>* WideKeyKernels() { return &Loops<int64_t>::kTable; }

}  // namespace tenfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::cpu {
HWY_EXPORT(NarrowKeyKernels);
HWY_EXPORT(WideKeyKernels);
const KeyKernels<int32_t>& BestKeyKernels(int32_t) {
  return *HWY_DYNAMIC_DISPATCH(NarrowKeyKernels)();
}
const KeyKernels<int64_t>& BestKeyKernels(int64_t) {
  return *HWY_DYNAMIC_DISPATCH(WideKeyKernels)();
}
}  // namespace tenfold::cpu
#endif
