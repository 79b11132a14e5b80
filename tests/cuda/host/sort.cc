// A standard sort in the place of CUB's.

#include "tenfold/kernels/cuda/sort.h"

#include <gtest/gtest.h>

#include "tenfold/kernels/cuda/tuning.h"

namespace tenfold::cuda {

cudaError_t SortSlices(SortArguments& a, cudaStream_t stream) {
  if (a.scratch == nullptr) {
    a.scratch_bytes = 1;
    return cudaSuccess;
  }
  const auto sort = [a] {
    if (threadIdx.x > 0) return;
    const int64_t length = a.count / a.slices;
    for (int64_t i = 0; i < a.count; ++i) {
      ASSERT_LE(std::bit_width(a.keys[i]), a.key_bits);
      ASSERT_TRUE(a.slices == 1 || a.owners[i] == i / length);
      a.spare_keys[i] = a.keys[i];
    }
    for (int64_t i = 0; i < a.count; i += length) {
      std::sort(a.spare_keys + i, a.spare_keys + i + length);
    }
  };
  a.keys = a.spare_keys;
  return EnqueueKernel({.blockDim = {kWarp}, .stream = stream}, sort);
}

}  // namespace tenfold::cuda
