// Slices that threads share. One pass counts the keys around two pivots from a sample and keeps the
// few between them. That mostly also tells in which piece a chosen key stands; else a second does.

#include <atomic>
#include <deque>
#include <mutex>

#include "tenfold/kernels/cpu/order/key_loader.h"
#include "tenfold/kernels/cpu/order/select.h"
#include "tenfold/kernels/cpu/order/selector.h"
#include "tenfold/kernels/cpu/order/writer.h"
#include "tenfold/kernels/cpu/workers.h"

namespace tenfold::cpu {
namespace {

// Each search keeps up to 4% of a large slice. Past kMostSelected, sorting a copy is quicker.
constexpr int64_t kPicksPerPass = 4;
constexpr size_t kMostSelected = 32;
constexpr int64_t kMostSamples = 1 << 15;
constexpr int64_t kPieceSamples = 256;
constexpr int64_t kMostPieces = 256;
constexpr int64_t kLeastPieceChunks = 16;

template <class Key>
struct Worker {
  Worker(const OrderTask& task, Scratch& scratch)
      : loader(task, scratch),
        writer(task, scratch),
        tile(loader.Take(task, task.groups.capacity() * task.chunks.capacity(), scratch)),
        kept(loader.Take(task, task.chunks.capacity(), scratch).keys) {}
  void Prepare() {}

  KeyLoader<Key> loader;
  ChoiceWriter writer;
  Selector<Key> selector;
  Run<Key> tile;
  Key* kept;
};

template <class Key>
class LongGroup {
 public:
  using Pool = Workers<Worker<Key>, OrderTask>;

  LongGroup(const OrderTask& task, Pool& workers, const Box& group)
      : task_(task),
        workers_(workers),
        group_(group),
        count_(task.plan.slice_count),
        piece_chunks_(std::max(kLeastPieceChunks, CeilDiv(task.chunks.count(), kMostPieces))),
        pieces_(CeilDiv(task.chunks.count(), piece_chunks_)),
        censuses_(group.cells),
        choices_(group.cells * task.picks()),
        places_(choices_.size()) {}

  absl::Status Choose() {
    if (task_.selection.Sorts(kMostSelected)) {
      TENFOLD_RETURN_IF_ERROR(SortCopies());
    } else {
      TENFOLD_RETURN_IF_ERROR(Sample());
      for (int64_t first = 0; first < task_.picks(); first += kPicksPerPass) {
        TENFOLD_RETURN_IF_ERROR(FindKeys(first, std::min(task_.picks(), first + kPicksPerPass)));
      }
    }
    if (task_.locates) TENFOLD_RETURN_IF_ERROR(Locate());
    return workers_.Run(1, [&](Worker<Key>& worker, int64_t) {
      return worker.writer.Write(group_, choices_.data());
    });
  }

 private:
  // What one piece gave a sieve, and where its kept keys went.
  struct Catch {
    Sifted sifted;
    std::vector<std::pair<int64_t, int64_t>> stretches;
  };

  // One search's part in a pass.
  struct Sieve {
    int64_t choice = 0;
    std::array<Key, 2> pivots = {};
    int64_t capacity = 0;
    Buffer kept;
    std::atomic<int64_t> filled = 0;
    Sifted sifted;
    std::vector<Catch> catches;
  };

  static Key* KeysOf(const Buffer& buffer) { return reinterpret_cast<Key*>(buffer.get()); }
  absl::StatusOr<Buffer> AllocateKeys(int64_t count) const {
    return task_.context.Allocate(count * sizeof(Key));
  }
  const Pick& PickOf(int64_t choice) const { return task_.selection.picks[choice % task_.picks()]; }
  int64_t SliceOf(int64_t choice) const { return choice / task_.picks(); }

  // Calls `visit(chunk, run)`, where run(slice) gives that slice's keys in the chunk.
  template <class Visit>
  absl::Status ForEachChunk(Worker<Key>& worker, int64_t piece, Visit visit) const {
    const int64_t end = std::min(task_.chunks.count(), (piece + 1) * piece_chunks_);
    Box next = task_.chunks.At(piece * piece_chunks_);
    for (int64_t i = piece * piece_chunks_; i < end; ++i) {
      const Box chunk = std::exchange(next, task_.chunks.At((i + 1) % task_.chunks.count()));
      TENFOLD_RETURN_IF_ERROR(worker.loader.Load(group_, chunk, worker.tile, chunk.cells,
                                                 next.origin[kInput] - chunk.origin[kInput]));
      visit(chunk,
            [&](int64_t slice) { return worker.tile.After(slice * chunk.cells, chunk.cells); });
      if (i % 64 == 63) TENFOLD_RETURN_IF_ERROR(task_.context.CheckCancelled());
    }
    return absl::OkStatus();
  }

  // A pass of all threads that also takes the censuses anew. `begin()` gives a piece's tally,
  // `visit(worker, tally, chunk, run)` adds to it, and `end(tally, piece)` is called under a lock.
  template <class Begin, class Visit, class End>
  absl::Status Pass(Begin begin, Visit visit, End end) {
    std::mutex mutex;
    std::fill(censuses_.begin(), censuses_.end(), order::Census());
    const auto add = [](order::Census& sum, const order::Census& more) {
      sum = {sum.count + more.count, sum.nans + more.nans};
    };
    return workers_.Run(pieces_, [&](Worker<Key>& worker, int64_t piece) {
      auto tally = begin();
      std::vector<order::Census> censuses(group_.cells);
      TENFOLD_RETURN_IF_ERROR(ForEachChunk(worker, piece, [&](const Box& chunk, auto run) {
        for (int64_t i = 0; i < group_.cells; ++i)
          add(censuses[i], run(i).TakeCensus(kernels_, task_.kind));
        visit(worker, tally, chunk, run);
      }));
      const std::lock_guard lock(mutex);
      for (int64_t i = 0; i < group_.cells; ++i) add(censuses_[i], censuses[i]);
      end(tally, piece);
      return absl::OkStatus();
    });
  }

  absl::Status SortCopies() {
    TENFOLD_ASSIGN_OR_RETURN(const Buffer copies, AllocateKeys(group_.cells * count_));
    const auto copy = [&](Worker<Key>&, int, const Box& chunk, auto run) {
      for (int64_t i = 0; i < group_.cells; ++i) {
        std::copy_n(run(i).keys, chunk.cells, KeysOf(copies) + i * count_ + chunk.first);
      }
    };
    TENFOLD_RETURN_IF_ERROR(Pass([] { return 0; }, copy, [](int, int64_t) {}));
    return workers_.Run(group_.cells, [&](Worker<Key>& worker, int64_t slice) {
      Key* const keys = KeysOf(copies) + slice * count_;
      worker.selector.Sort(keys, count_);
      ChooseFromSorted(task_.selection.picks, censuses_[slice], keys,
                       &choices_[slice * task_.picks()]);
      return absl::OkStatus();
    });
  }

  // Sorts a sample of each slice, and estimates the censuses from it.
  absl::Status Sample() {
    samples_ = std::min(kMostSamples, static_cast<int64_t>(std::pow(count_, 2.0 / 3) / 8));
    TENFOLD_ASSIGN_OR_RETURN(sample_, AllocateKeys(group_.cells * samples_));
    std::vector<std::byte> mask(task_.keeps_mask ? group_.cells * samples_ : 0);
    const Run<Key> all{KeysOf(sample_), task_.keeps_mask ? mask.data() : nullptr, 0};
    const auto draw = [&](Worker<Key>& worker, int64_t piece) {
      const int64_t first = piece * kPieceSamples;
      const int64_t drawn = std::min(kPieceSamples, samples_ - first);
      Sampler sampler(first);
      std::array<Box, kPieceSamples> cells;
      for (int64_t i = 0; i < drawn; ++i) {
        cells[i] = task_.chunks.CellAt(sampler.Place(first + i, samples_, count_));
        worker.loader.Prefetch(group_, cells[i]);
      }
      for (int64_t i = 0; i < drawn; ++i) {
        TENFOLD_RETURN_IF_ERROR(
            worker.loader.Load(group_, cells[i], all.After(first + i, 0), samples_));
      }
      return absl::OkStatus();
    };
    TENFOLD_RETURN_IF_ERROR(workers_.Run(CeilDiv(samples_, kPieceSamples), draw));
    return workers_.Run(group_.cells, [&](Worker<Key>& worker, int64_t slice) {
      const Run<Key> sample = all.After(slice * samples_, samples_);
      const order::Census census = sample.TakeCensus(kernels_, task_.kind);
      censuses_[slice] = {census.count * count_ / samples_, census.nans * count_ / samples_};
      worker.selector.Sort(sample.keys, samples_);
      return absl::OkStatus();
    });
  }

  // For these picks of every slice. Pivots that miss a rank, or keep too much, are set wider.
  absl::Status FindKeys(int64_t first_pick, int64_t end_pick) {
    std::vector<int64_t> open;
    for (int64_t slice = 0; slice < group_.cells; ++slice) {
      for (int64_t p = first_pick; p < end_pick; ++p) open.push_back(slice * task_.picks() + p);
    }
    // Three and a half standard deviations of a median's place in the sample.
    for (auto margin = static_cast<int64_t>(1.75 * std::sqrt(samples_)); !open.empty();
         margin *= 2) {
      std::deque<Sieve> sieves;
      for (const int64_t choice : open) {
        TENFOLD_RETURN_IF_ERROR(SetUp(choice, margin, sieves.emplace_back()));
      }
      TENFOLD_RETURN_IF_ERROR(Sift(sieves));
      TENFOLD_RETURN_IF_ERROR(workers_.Run(std::ssize(sieves), [&](Worker<Key>& worker, int64_t i) {
        TENFOLD_ASSIGN_OR_RETURN(const bool found, Conclude(worker, sieves[i]));
        if (found) open[i] = -1;
        return absl::OkStatus();
      }));
      std::erase(open, -1);
    }
    return absl::OkStatus();
  }

  absl::Status SetUp(int64_t choice, int64_t margin, Sieve& sieve) {
    const int64_t slice = SliceOf(choice);
    order::Aim(PickOf(choice), censuses_[slice], choices_[choice]);
    sieve.choice = choice;
    sieve.catches.resize(pieces_);
    const Key* const sample = KeysOf(sample_) + slice * samples_;
    const auto [low, high] = Search<Key>{&choices_[choice]}.SampleRanks(samples_, count_, margin);
    sieve.pivots = {low >= 0 ? sample[low] : std::numeric_limits<Key>::min(),
                    high < samples_ ? sample[high] : std::numeric_limits<Key>::max()};
    const bool keeps = sieve.pivots[0] != sieve.pivots[1];
    sieve.capacity = keeps ? std::min(count_, CeilDiv(count_, samples_) * 3 * margin) : 0;
    TENFOLD_ASSIGN_OR_RETURN(sieve.kept, AllocateKeys(sieve.capacity));
    return absl::OkStatus();
  }

  absl::Status Sift(std::deque<Sieve>& sieves) {
    const auto add = [](Sifted& sum, const Sifted& more) {
      sum.low += more.low;
      sum.high += more.high;
    };
    const auto visit = [&](Worker<Key>& worker, std::vector<Catch>& tally, const Box& chunk,
                           auto run) {
      for (size_t i = 0; i < sieves.size(); ++i) {
        Sieve& sieve = sieves[i];
        const Sifted sifted = kernels_.sift(run(SliceOf(sieve.choice)).keys, chunk.cells,
                                            sieve.pivots[0], sieve.pivots[1], worker.kept);
        add(tally[i].sifted, sifted);
        const int64_t kept = sifted.kept();
        if (kept == 0) continue;
        const int64_t at = sieve.filled.fetch_add(kept);
        if (at + kept > sieve.capacity) continue;
        std::copy_n(worker.kept, kept, KeysOf(sieve.kept) + at);
        auto& stretches = tally[i].stretches;
        if (stretches.empty() || stretches.back().second != at) stretches.emplace_back(at, at);
        stretches.back().second += kept;
      }
    };
    return Pass([&] { return std::vector<Catch>(sieves.size()); }, visit,
                [&](std::vector<Catch>& tally, int64_t piece) {
                  for (size_t i = 0; i < sieves.size(); ++i) {
                    add(sieves[i].sifted, tally[i].sifted);
                    sieves[i].catches[piece] = std::move(tally[i]);
                  }
                });
  }

  // False if the pass did not catch the keys.
  absl::StatusOr<bool> Conclude(Worker<Key>& worker, const Sieve& sieve) {
    const order::Census& census = censuses_[SliceOf(sieve.choice)];
    order::Choice& choice = choices_[sieve.choice];
    order::Aim(PickOf(sieve.choice), census, choice);
    choice.key[0] = order::kNanKey<Key>;
    if (choice.ends() == 0 || choice.rank[0] >= census.count - census.nans) return true;
    Search<Key> search{&choice, 0, choice.ends()};
    if (!search.Narrow(sieve.pivots, sieve.sifted)) return false;
    if (!search.done()) {
      if (sieve.filled > sieve.capacity) return false;
      TENFOLD_ASSIGN_OR_RETURN(const Buffer spare, AllocateKeys(sieve.filled));
      TENFOLD_ASSIGN_OR_RETURN(const Buffer other,
                               AllocateKeys(task_.locates ? sieve.filled.load() : 0));
      worker.selector.Finish(search, KeysOf(sieve.kept), sieve.filled,
                             {KeysOf(spare), KeysOf(task_.locates ? other : sieve.kept)});
    }
    for (int end = 0; task_.locates && end < choice.ends(); ++end) {
      const auto key = static_cast<Key>(choice.key[end]);
      if (key == order::kMaskedKey<Key>) continue;  // A sieve counts masked elements with it.
      for (const Catch& one : sieve.catches)
        places_[sieve.choice][end].push_back(CountIn(sieve, one, key));
    }
    return true;
  }

  Around CountIn(const Sieve& sieve, const Catch& one, Key key) const {
    if (key == sieve.pivots[0]) return one.sifted.low;
    if (key == sieve.pivots[1]) return one.sifted.high;
    Around around{one.sifted.low.through, one.sifted.low.through};
    for (const auto& [first, end] : one.stretches) {
      around += kernels_.count(KeysOf(sieve.kept) + first, end - first, key);
    }
    return around;
  }

  // Counts each chosen key in each piece, and then searches the one piece that has its rank.
  absl::Status Locate() {
    std::vector<std::pair<int64_t, int>> ends;
    for (int64_t choice = 0; choice < std::ssize(choices_); ++choice) {
      for (int end = 0; end < choices_[choice].ends(); ++end) ends.emplace_back(choice, end);
    }
    const auto key = [&](int64_t i) {
      return static_cast<Key>(choices_[ends[i].first].key[ends[i].second]);
    };
    const auto counts = [&](int64_t i) -> auto& { return places_[ends[i].first][ends[i].second]; };
    std::vector<int64_t> uncounted;
    for (int64_t i = 0; i < std::ssize(ends); ++i) {
      if (counts(i).empty()) uncounted.push_back(i);
      counts(i).resize(pieces_);
    }
    const auto count = [&](Worker<Key>& worker, int64_t piece) {
      std::vector<Around> sums(uncounted.size());
      TENFOLD_RETURN_IF_ERROR(ForEachChunk(worker, piece, [&](const Box&, auto run) {
        for (size_t u = 0; u < sums.size(); ++u) {
          sums[u] +=
              run(SliceOf(ends[uncounted[u]].first)).CountAround(kernels_, key(uncounted[u]));
        }
      }));
      for (size_t u = 0; u < sums.size(); ++u) counts(uncounted[u])[piece] = sums[u];
      return absl::OkStatus();
    };
    TENFOLD_RETURN_IF_ERROR(workers_.Run(uncounted.empty() ? 0 : pieces_, count));
    return workers_.Run(std::ssize(ends), [&](Worker<Key>& worker, int64_t i) {
      order::Choice& choice = choices_[ends[i].first];
      const int end = ends[i].second;
      const auto ties = [](const Around& around) { return around.through - around.below; };
      Around all;
      for (const Around& piece : counts(i)) all += piece;
      if (end == 0) choice.ties = ties(all);
      int64_t nth = choice.rank[end] - all.below;
      int64_t piece = 0;
      for (; nth >= ties(counts(i)[piece]); ++piece) nth -= ties(counts(i)[piece]);
      return ForEachChunk(worker, piece, [&](const Box& chunk, auto run) {
        const Run<Key> keys = run(SliceOf(ends[i].first));
        const int64_t here = ties(keys.CountAround(kernels_, key(i)));
        if (nth >= 0 && nth < here)
          choice.position[end] = chunk.first + keys.Find(kernels_, key(i), nth);
        nth -= here;
      });
    });
  }

  const OrderTask& task_;
  const KeyKernels<Key>& kernels_ = BestKeyKernels(Key());
  Pool& workers_;
  const Box group_;
  const int64_t count_;
  const int64_t piece_chunks_;
  const int64_t pieces_;
  std::vector<order::Census> censuses_;
  std::vector<order::Choice> choices_;                      // [slice][pick]
  std::vector<std::array<std::vector<Around>, 2>> places_;  // Of a choice's keys, in each piece.
  int64_t samples_ = 0;
  Buffer sample_;  // [slice][sample]
};

template <class Key>
absl::Status ChooseInGroups(const OrderTask& task) {
  typename LongGroup<Key>::Pool workers(task.context, task);
  // Groups run side by side too, which fills the gaps between their passes.
  return task.context.ForEachPiece(task.groups.count(), [&](int64_t group) {
    return LongGroup<Key>(task, workers, task.groups.At(group)).Choose();
  });
}

}  // namespace

absl::Status SelectLong(const OrderTask& task) {
  return task.kind == KeyKind::kFloat32 ? ChooseInGroups<int32_t>(task)
                                        : ChooseInGroups<int64_t>(task);
}

}  // namespace tenfold::cpu
