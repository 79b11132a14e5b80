// The runner notices the mistakes that it is there for.

#include "tests/cuda/host/runner.h"

#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <array>

namespace tenfold::test {
namespace {

// Whether each thread gets the number of the thread a warp after it, in both orders.
bool PassesOnNumbers(bool with_barrier) {
  bool right = true;
  for (const bool reversed : {false, true}) {
    std::array<unsigned, 64> shared = {};
    RunInReverse(reversed);
    RunGrid(1, 64, [&] {
      shared[threadIdx.x] = threadIdx.x;
      if (with_barrier) __syncthreads();
      right &= threadIdx.x >= 32 || shared[threadIdx.x + 32] == threadIdx.x + 32;
    });
  }
  return right;
}

TEST(Runner, ShowsAMissingBarrier) {
  EXPECT_TRUE(PassesOnNumbers(true));
  EXPECT_FALSE(PassesOnNumbers(false));
}

TEST(Runner, ShufflesWithinAWarp) {
  RunGrid(2, 64, [] {
    const uint64_t first = __shfl_sync(~0U, threadIdx.x, 5);
    EXPECT_EQ(__shfl_sync(~0U, first + threadIdx.x, 1), threadIdx.x < 32 ? 6 : 70);
  });
}

TEST(RunnerDeathTest, RefusesABarrierThatSomeThreadsSkip) {
  const auto kernel = [] {
    if (threadIdx.x < 40) __syncthreads();
  };
  EXPECT_DEATH(RunGrid(1, 64, kernel), "part ways");
}

}  // namespace
}  // namespace tenfold::test
