#include <atomic>
#include <cstring>

#include "tenfold/server/engine/gate.h"
#include "tests/store/fixture.h"

namespace tenfold::test {
namespace {

float First(const Tensor& tensor) { return *reinterpret_cast<const float*>(tensor.first()); }

// Each call fills one tensor from the other, or checks that one is uniform. Writers go both ways,
// which would deadlock without one order of locks.
TEST_F(StoreTest, ReadersAndWritersOfOneStorageRunInSomeOrder) {
  const std::array<Tensor, 2> tensors = {Filled({300'000}, 1), Filled({300'000}, 2)};
  const Tensor step = Filled({}, 1);
  OnThreads(6, [&](int thread) {
    const Tensor& one = tensors[thread % 2];
    const Tensor row = Must(ViewOf(one, Layout::RowMajor({1, 300'000})));
    for (int round = 0; round < 8; ++round) {
      if (thread < 2) {
        Must(Reduce(context_, {{{{"sum"}}, {0}}, {{.minus = step}, row}, {tensors[1 - thread]}}));
        continue;
      }
      const Reduced seen =
          Must(Reduce(context_, {{{{"aminmax"}, {"median"}}}, {{}, one}, {}, /*keep=*/true}));
      EXPECT_EQ(First(seen.results[0].tensor), First(seen.results[1].tensor));
      const absl::Status backward = Backward(context_, *seen.kept, {}, {}).status();
      EXPECT_TRUE(backward.ok() || absl::IsFailedPrecondition(backward)) << backward;
      ChunkReader reader(context_, one);
      std::array<std::string, 2> halves;
      Must(reader.Next(600'000, halves[0]));
      if (reader.Next(600'000, halves[1]).ok()) {
        EXPECT_TRUE(halves[0] == halves[1]);
      }
    }
  });
}

TEST_F(StoreTest, ACallThatRunsOutOfMemoryOrIsCancelledLeavesNothing) {
  const Tensor huge = Must(ViewOf(Filled({}, 1), {{int64_t{1} << 40}, {0}}));
  const int64_t before = account_.used();
  EXPECT_TRUE(absl::IsResourceExhausted(Reduce(context_, {{{{"mode"}}}, {{}, huge}}).status()));
  for (const char* op : {"var", "median"}) {
    std::atomic<int> polls = 0;
    context_.cancelled = [&] { return ++polls > 10; };
    EXPECT_TRUE(absl::IsCancelled(Reduce(context_, {{{{op}}}, {{}, huge}}).status()));
  }
  EXPECT_EQ(account_.used(), before);
}

TEST_F(StoreTest, AGateBoundsWhatRunsAndWhatWaits) {
  Gate gate("calls", 2, 8);
  std::atomic<int> running = 0;
  OnThreads(8, [&](int) {
    for (int i = 0; i < 200; ++i) {
      const Gate::Pass pass = Must(gate.Enter(context_));
      EXPECT_LE(++running, 2);
      std::this_thread::yield();
      --running;
    }
  });

  Gate narrow("calls", 1, 1);
  const Gate::Pass first = Must(narrow.Enter(context_));
  Context waiter = context_;
  waiter.cancelled = [&] {
    EXPECT_TRUE(
        Fails(narrow.Enter(context_), absl::StatusCode::kResourceExhausted, "1 are waiting"));
    return true;
  };
  EXPECT_TRUE(absl::IsCancelled(narrow.Enter(waiter).status()));
}

}  // namespace
}  // namespace tenfold::test
