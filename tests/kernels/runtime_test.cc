#include <atomic>
#include <thread>

#include "tenfold/kernels/runtime/context.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

TEST(ThreadPool, RunsEachPieceOfConcurrentCallsOnce) {
  ThreadPool pool(3);
  std::vector<std::atomic<int>> runs(4000);
  {
    std::vector<std::jthread> callers;
    for (int64_t first = 0; first < 4000; first += 1000) {
      callers.emplace_back([&, first] { pool.Run(1000, [&](int64_t i) { ++runs[first + i]; }); });
    }
  }
  EXPECT_TRUE(std::all_of(runs.begin(), runs.end(), [](const auto& count) { return count == 1; }));
}

TEST(Allocator, ReusesLargeBuffersAndKeepsToItsLimit) {
  Allocator allocator(16 << 20);
  const std::byte* first = Must(allocator.Allocate(1 << 20)).get();
  EXPECT_EQ(allocator.usage().used, 0);
  EXPECT_EQ(Must(allocator.Allocate(1 << 20)).get(), first);

  const Buffer large = Must(allocator.Allocate(15 << 20));
  EXPECT_EQ(allocator.usage().pooled, 0);
  EXPECT_TRUE(Fails(allocator.Allocate(1 << 20), absl::StatusCode::kResourceExhausted, "16777216"));
}

}  // namespace
}  // namespace tenfold::test
