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
    return hn::IfThenElse(mask, hn::Add(sum, All(1)), sum);
  }

  // Calls `visit(keys, mask of the lanes that are keys)`.
  template <class Visit>
  static HWY_INLINE void ForEachVector(const Key* keys, int64_t count, Visit visit) {
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) visit(Load(keys + i), [](auto mask) { return mask; });
    if (i == count) return;
    visit(Load(keys + i), [&](auto mask) { return hn::And(mask, hn::FirstN(Tag(), count - i)); });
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

  static HWY_FLATTEN Around CountAround(const Key* keys, int64_t count, Key pivot) {
    int64_t below = 0;
    int64_t above = 0;
    ForEachVector(keys, count, [&](V v, auto inside) {
      below += Count(inside(hn::Lt(v, All(pivot))));
      above += Count(inside(hn::Gt(v, All(pivot))));
    });
    return {below, count - above};
  }

  static HWY_FLATTEN Sifted Sift(const Key* keys, int64_t count, Key low, Key high, Key* kept) {
    int64_t below_low = 0;
    int64_t above_low = 0;
    int64_t above_high = 0;
    int64_t between = 0;
    ForEachVector(keys, count, [&](V v, auto inside) {
      const auto above = inside(hn::Gt(v, All(low)));
      const auto keep = hn::And(above, hn::Lt(v, All(high)));
      below_low += Count(inside(hn::Lt(v, All(low))));
      above_low += Count(above);
      above_high += Count(inside(hn::Gt(v, All(high))));
      // Some CPUs are slow to compress straight to memory.
      Store(hn::Compress(v, keep), kept + between);
      between += Count(keep);
    });
    const Around around_low{below_low, count - above_low};
    if (low == high) return {around_low, around_low};
    return {around_low, {around_low.through + between, count - above_high}};
  }

  // Quickselect. A side is written over the keys that it came from, and so never ahead of the read.
  static HWY_FLATTEN std::array<Key, 2> Select(const Key* keys, int64_t count, int64_t rank,
                                               Key* lower, Key* upper) {
    Key next = std::numeric_limits<Key>::max();
    for (uint64_t random = 1;;) {
      random = random * 6364136223846793005U + 1442695040888963407U;
      const auto pick = [&](int shift) { return keys[(random >> shift & 0xFFFF) * count >> 16]; };
      const Key a = pick(48);
      const Key b = pick(32);
      const Key pivot = std::max(std::min(a, b), std::min(std::max(a, b), pick(16)));
      int64_t below = 0;
      int64_t above = 0;
      ForEachVector(keys, count, [&](V v, auto inside) {
        const auto less = inside(hn::Lt(v, All(pivot)));
        const auto more = inside(hn::Gt(v, All(pivot)));
        Store(hn::Compress(v, less), lower + below);
        Store(hn::Compress(v, more), upper + above);
        below += Count(less);
        above += Count(more);
      });
      const int64_t through = count - above;
      if (rank >= below && rank < through) {
        if (rank + 1 < through) return {pivot, pivot};
        return {pivot, above > 0 ? *std::min_element(upper, upper + above) : next};
      }
      const bool goes_down = rank < below;
      next = goes_down ? pivot : next;
      keys = goes_down ? lower : upper;
      count = goes_down ? below : above;
      rank -= goes_down ? 0 : through;
    }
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

  static constexpr KeyKernels<Key> kTable = {Encode,     CountAround, Sift,      Select,   Find,
                                             CountLanes, RankLanes,   TakeLanes, ModeLanes};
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
