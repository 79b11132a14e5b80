// The kernels of order_arguments.h. Their atomics are on integers, so no order of threads can
// change a result.

#include "tenfold/kernels/cuda/device_code/slices.cuh"

namespace tenfold::cuda {
namespace {

constexpr int kMostEnds = 2 * kPicksPerLaunch;

TENFOLD_OP int EndCount(const OrderArguments& a) { return 2 * (a.end_pick - a.first_pick); }

// One of the two ranks of one of a launch's picks.
struct End {
  order::Choice& choice;
  int which;

  TENFOLD_OP End(const OrderArguments& a, int64_t slice, int end)
      : choice(a.choices[slice * a.pick_count + a.first_pick + end / 2]), which(end % 2) {}

  TENFOLD_OP bool wanted() const { return which < choice.ends(); }
  TENFOLD_OP int64_t& key() const { return choice.key[which]; }
  TENFOLD_OP int64_t& position() const { return choice.position[which]; }
};

// The index of the first key that is at least `key`.
TENFOLD_OP int64_t LowerBound(const uint64_t* sorted, int64_t count, uint64_t key) {
  int64_t first = 0;
  while (count > 0) {
    const int64_t half = count / 2;
    const bool beyond = sorted[first + half] < key;
    first += beyond ? half + 1 : 0;
    count = beyond ? count - half - 1 : half;
  }
  return first;
}

TENFOLD_OP void AimWithMode(const Pick& pick, const order::Census& census, int64_t mode_rank,
                            order::Choice& choice) {
  order::Aim(pick, census, choice);
  if (pick.statistic == Statistic::kMode) choice.rank[0] = choice.rank[1] = mode_rank;
}

TENFOLD_KERNEL(ChooseInShort) {
  const int64_t index = ThreadOf(a);
  if (index >= a.slices) return;
  const Slice slice(a, index);
  uint64_t keys[kLongestShortSlice];
  uint8_t positions[kLongestShortSlice];
  order::Census census;
  for (int position = 0; position < a.length; ++position) {
    const Item item = slice.At(position);
    if (!item.valid) continue;
    census.nans += IsNanKey(a, item.key) ? 1 : 0;
    int64_t at = census.count++;
    for (; at > 0 && keys[at - 1] > item.key; --at) {
      keys[at] = keys[at - 1];
      positions[at] = positions[at - 1];
    }
    keys[at] = item.key;
    positions[at] = static_cast<uint8_t>(position);
  }
  for (int p = 0; p < a.pick_count; ++p) {
    order::Choice choice = {};
    AimWithMode(a.picks[p], census, order::ModeRank(keys, census.count), choice);
    for (int end = 0; end < choice.ends(); ++end) {
      choice.key[end] = Signed(a, keys[choice.rank[end]]);
      choice.position[end] = positions[choice.rank[end]];
    }
    for (int i = 0; choice.ends() > 0 && i < census.count; ++i) {
      choice.ties += keys[i] == keys[choice.rank[0]] ? 1 : 0;
    }
    a.choices[index * a.pick_count + p] = choice;
  }
}

TENFOLD_KERNEL(TakeCensus) {
  __shared__ unsigned totals[2];
  const Piece piece(a);
  if (threadIdx.x < 2) totals[threadIdx.x] = 0;
  __syncthreads();
  unsigned count = 0;
  unsigned nans = 0;
  Slice(a, piece.slice).ForEachIn(piece.number, [&](int64_t position, const Item& item) {
    count += item.valid ? 1 : 0;
    nans += IsNanKey(a, item.key) ? 1 : 0;
    const int64_t at = piece.slice * a.length + position;
    if (a.keys != nullptr) a.keys[at] = item.key;
    if (a.owners != nullptr) a.owners[at] = static_cast<uint32_t>(piece.slice);
  });
  atomicAdd(&totals[0], count);
  if (nans > 0) atomicAdd(&totals[1], nans);
  __syncthreads();
  if (threadIdx.x > 0) return;
  atomicAdd(AsCounter(&a.censuses[piece.slice].count), Counter{totals[0]});
  atomicAdd(AsCounter(&a.censuses[piece.slice].nans), Counter{totals[1]});
}

// Calls `visit(the slice's mode_runs, rank, length)` if this thread's sorted key ends a run.
template <class Visit>
TENFOLD_OP void VisitRun(const OrderArguments& a, Visit visit) {
  const int64_t slice = ThreadOf(a) / a.length;
  const int64_t rank = ThreadOf(a) % a.length;
  if (slice >= a.slices) return;
  const uint64_t* const keys = a.keys + slice * a.length;
  const int64_t count = a.censuses[slice].count;
  if (rank >= count || (rank + 1 < count && keys[rank + 1] == keys[rank])) return;
  const bool alone = rank == 0 || keys[rank - 1] != keys[rank];
  const int64_t length = alone ? 1 : rank + 1 - LowerBound(keys, rank, keys[rank]);
  // The first run stands for all runs of one, which would otherwise crowd the atomics.
  if (length > 1 || rank == 0)
    visit(AsCounter(a.mode_runs + 2 * slice), rank, static_cast<Counter>(length));
}

TENFOLD_KERNEL(MeasureRuns) {
  VisitRun(a, [](Counter* runs, int64_t /*rank*/, Counter length) {
    if (length > runs[0]) atomicMax(&runs[0], length);
  });
}

TENFOLD_KERNEL(FirstLongestRun) {
  VisitRun(a, [](Counter* runs, int64_t rank, Counter length) {
    if (length == runs[0]) atomicMax(&runs[1], ~static_cast<Counter>(rank));
  });
}

TENFOLD_KERNEL(Aim) {
  const int64_t slice = ThreadOf(a) / a.pick_count;
  if (slice >= a.slices) return;
  const bool sorted = a.keys != nullptr;
  order::Choice choice = {};
  AimWithMode(a.picks[ThreadOf(a) % a.pick_count], a.censuses[slice],
              sorted ? static_cast<int64_t>(~a.mode_runs[2 * slice + 1]) : -1, choice);
  for (int end = 0; end < choice.ends(); ++end) {
    choice.position[end] = choice.rank[end];
    if (!sorted) continue;
    const uint64_t* const keys = a.keys + slice * a.length;
    const uint64_t key = keys[choice.rank[end]];
    choice.key[end] = Signed(a, key);
    choice.position[end] -= LowerBound(keys, a.length, key);
  }
  a.choices[ThreadOf(a)] = choice;
}

// The index of the count that holds the `nth` of all, which then counts within that one.
template <class Count>
TENFOLD_OP int64_t FindCount(const Count* counts, int64_t& nth) {
  int64_t index = 0;
  for (; nth >= static_cast<int64_t>(counts[index]); ++index) nth -= counts[index];
  return index;
}

template <class Count>
TENFOLD_OP void NarrowEnd(const OrderArguments& a, const End& end, const Count* bins) {
  if (!end.wanted()) return;
  const uint64_t digits =
      static_cast<uint64_t>(end.key()) << kRadixBits | FindCount(bins, end.position());
  end.key() = a.shift > 0 ? static_cast<int64_t>(digits) : Signed(a, digits);
}

// Puts each wanted end's `key` into shared memory. Returns a bit for each of those.
TENFOLD_OP unsigned ShareEnds(const OrderArguments& a, int64_t slice, uint64_t* keys) {
  unsigned wanted = 0;
  for (int e = 0; e < EndCount(a); ++e) {
    const End end(a, slice, e);
    wanted |= end.wanted() ? 1U << e : 0;
    if (threadIdx.x == 0) keys[e] = end.key();
  }
  return wanted;
}

TENFOLD_KERNEL(TallyDigits) {
  __shared__ unsigned bins[kMostEnds * kRadixBins];
  __shared__ uint64_t leading[kMostEnds];
  const Piece piece(a);
  const int ends = EndCount(a);
  const unsigned wanted = ShareEnds(a, piece.slice, leading);
  for (int i = threadIdx.x; i < ends * kRadixBins; i += kBlockThreads) bins[i] = 0;
  __syncthreads();
  Slice(a, piece.slice).ForEachIn(piece.number, [&](int64_t /*position*/, const Item& item) {
    const uint64_t digits = item.key >> a.shift;
    for (int e = 0; e < ends; ++e) {
      if (item.valid && Has(wanted, e) && digits >> kRadixBits == leading[e]) {
        atomicAdd(&bins[e * kRadixBins + digits % kRadixBins], 1U);
      }
    }
  });
  __syncthreads();
  if (a.pieces == 1) {
    const auto e = static_cast<int>(threadIdx.x);
    if (e < ends) NarrowEnd(a, End(a, piece.slice, e), bins + e * kRadixBins);
    return;
  }
  for (int i = threadIdx.x; i < ends * kRadixBins; i += kBlockThreads) {
    if (bins[i] > 0)
      atomicAdd(AsCounter(a.counts + piece.slice * ends * kRadixBins + i), Counter{bins[i]});
  }
}

TENFOLD_KERNEL(NarrowEnds) {
  const int64_t index = ThreadOf(a);
  if (index >= a.slices * EndCount(a)) return;
  NarrowEnd(a, End(a, index / EndCount(a), static_cast<int>(index % EndCount(a))),
            a.counts + index * kRadixBins);
}

TENFOLD_KERNEL(CountEqual) {
  __shared__ unsigned counts[kMostEnds];
  __shared__ uint64_t keys[kMostEnds];
  const Piece piece(a);
  const int ends = EndCount(a);
  const unsigned wanted = ShareEnds(a, piece.slice, keys);
  if (threadIdx.x < kMostEnds) counts[threadIdx.x] = 0;
  __syncthreads();
  Slice(a, piece.slice).ForEachIn(piece.number, [&](int64_t /*position*/, const Item& item) {
    const auto key = static_cast<uint64_t>(Signed(a, item.key));
    for (int e = 0; e < ends; ++e) {
      if (item.valid && Has(wanted, e) && key == keys[e]) atomicAdd(&counts[e], 1U);
    }
  });
  __syncthreads();
  const auto e = static_cast<int>(threadIdx.x);
  if (e < ends) a.counts[(piece.slice * ends + e) * a.pieces + piece.number] = counts[e];
}

// Each thread counts the key in a stretch of the piece that has it, and one then finds it in its
// own.
TENFOLD_KERNEL(Locate) {
  __shared__ unsigned counts[kBlockThreads];
  const int64_t index = BlockOf(a) / EndCount(a);
  const End end(a, index, static_cast<int>(BlockOf(a) % EndCount(a)));
  if (!end.wanted()) return;
  const uint64_t* const in_pieces = a.counts + BlockOf(a) * a.pieces;
  const uint64_t key = Unsigned(a, end.key());
  int64_t nth = end.position();
  const int64_t piece = a.pieces > 1 ? FindCount(in_pieces, nth) : 0;
  const int64_t piece_end = Min(a.length, (piece + 1) * a.piece_length);
  const int64_t stretch = (piece_end - piece * a.piece_length - 1) / kBlockThreads + 1;
  const int64_t first = piece * a.piece_length + threadIdx.x * stretch;
  const Slice slice(a, index);
  const auto matches = [&](int64_t position) {
    const Item item = slice.At(position);
    return item.valid && item.key == key;
  };
  unsigned count = 0;
  for (int64_t at = first; at < Min(first + stretch, piece_end); ++at) count += matches(at) ? 1 : 0;
  counts[threadIdx.x] = count;
  __syncthreads();
  if (count == 0 || FindCount(counts, nth) != threadIdx.x) return;
  int64_t position = first;
  while (!matches(position) || nth-- > 0) ++position;
  end.position() = position;
  if (end.which > 0) return;
  int64_t ties = 0;
  for (int64_t i = 0; i < (a.pieces > 1 ? a.pieces : kBlockThreads); ++i) {
    ties += a.pieces > 1 ? in_pieces[i] : counts[i];
  }
  end.choice.ties = ties;
}

TENFOLD_OP void AddGradient(const OrderArguments& a, const Place& place, double amount) {
  const Sources& s = a.sources;
  if (s.abs) {
    amount = order::ThroughAbs(amount,
                               TransformedAt<double>(s, place.at[kInput], place.at[kMinus]).sign);
  }
  const int64_t at = place.at[kGradient];
  StoreAt(RealAt(a.gradient, a.gradient_dtype, at) + amount, a.gradient, a.gradient_dtype, at);
}

TENFOLD_OP bool StoreValue(const Pick& pick, const order::Choice& choice, KeyKind kind,
                           int64_t result) {
  if (order::IsFloating(kind)) {
    return StoreAt(order::RealValue(choice, kind), pick.values, pick.dtype, result);
  }
  const int64_t value = order::KeyOfInteger(choice.key[0], kind);
  return kind == KeyKind::kInt64
             ? StoreAt(value, pick.values, pick.dtype, result)
             : StoreAt(static_cast<uint64_t>(value), pick.values, pick.dtype, result);
}

TENFOLD_KERNEL(Deliver) {
  if (ThreadOf(a) >= a.slices) return;
  const Slice slice(a, ThreadOf(a));
  const int64_t result = slice.result();
  const order::Choice* const choices = a.choices + ThreadOf(a) * a.pick_count;
  if (a.gradient != nullptr) {
    order::ShareGradient(
        a.picks, choices, a.pick_count, result,
        [&](int64_t position, double amount) { AddGradient(a, slice.PlaceOf(position), amount); });
    return;
  }
  for (int p = 0; p < a.pick_count; ++p) {
    const Pick& pick = a.picks[p];
    const order::Choice& choice = choices[p];
    if (pick.tied_state != nullptr) {
      order::WriteTiedState(choice, a.kind, pick.tied_state + result, a.results);
    } else if (choice.ends() == 0 && !IsFloating(pick.dtype)) {
      a.sources.faults->without_result = pick.output + 1;
    } else if (!StoreValue(pick, choice, a.kind, result)) {
      a.sources.faults->too_large = pick.output + 1;
    }
    if (pick.indices != nullptr)
      reinterpret_cast<int64_t*>(pick.indices)[result] = order::IndexOf(choice);
  }
}

}  // namespace

const OrderKernels& SelectionKernels() {
  static const OrderKernels kernels = {ChooseInShort, TakeCensus,  MeasureRuns, FirstLongestRun,
                                       Aim,           TallyDigits, NarrowEnds,  CountEqual,
                                       Locate,        Deliver};
  return kernels;
}

}  // namespace tenfold::cuda
