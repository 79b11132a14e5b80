// A standard sort in the place of CUB's.

#include "tenfold/kernels/cuda/sort.h"

#include <gtest/gtest.h>

namespace tenfold::cuda {

absl::Status SortSlices(Stream& stream, int64_t count, int key_bits, int64_t slices,
                        uint64_t*& keys, uint32_t* owners) {
  const auto sort = [=, first = keys] {
    if (threadIdx.x > 0) return;
    const int64_t length = count / slices;
    for (int64_t i = 0; i < count; ++i) {
      ASSERT_LE(std::bit_width(first[i]), key_bits);
      ASSERT_TRUE(slices == 1 || owners[i] == i / length);
    }
    for (int64_t i = 0; i < count; i += length) std::sort(first + i, first + i + length);
  };
  const cudaLaunchConfig_t config{.blockDim = {kWarp}, .stream = stream.handle()};
  TENFOLD_CUDA(stream.health(), EnqueueKernel, config, sort);
  return absl::OkStatus();
}

}  // namespace tenfold::cuda
