#pragma once

#include <cstdint>
#include <functional>

// Runs CUDA code on the host, to find its mistakes rather than to be fast.
//
// Each thread of a block is a fiber. A warp runs alone until all its threads reach a barrier, so a
// missing barrier gives wrong results in one of the two orders. Threads that part ways at a
// barrier or shuffle abort the test.
//
// A stream does nothing until it is waited for, so a missing wait gives wrong results too. Under
// AddressSanitizer, device memory is exactly as long as asked, and out of the host's reach.
namespace tenfold::test {

inline constexpr int kEmulatedGpus = 2;
inline constexpr int64_t kEmulatedGpuBytes = 256 << 20;

// The order of blocks, warps and threads.
void RunInReverse(bool reversed);

void RunGrid(unsigned blocks, unsigned threads, const std::function<void()>& thread);

// What to do to the kernels of GPU 1, until it is set back.
enum class Sabotage { kNone, kCrash, kSkip };
void SabotageSecondGpu(Sabotage sabotage);

}  // namespace tenfold::test
