#include <algorithm>
#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "tenfold/kernels/cuda/sort.h"

namespace tenfold::cuda {

// By key, and then stably by slice. CUB's segmented sorts would give a long slice a single block.
cudaError_t SortSlices(SortArguments& a, cudaStream_t stream) {
  using Sort = cub::DeviceRadixSort;
  cub::DoubleBuffer<uint64_t> keys(a.keys, a.spare_keys);
  cub::DoubleBuffer<uint32_t> owners(a.owners, a.spare_owners);
  size_t by_key = a.scratch_bytes;
  size_t by_slice = a.scratch_bytes;
  cudaError_t error =
      a.slices == 1
          ? Sort::SortKeys(a.scratch, by_key, keys, a.count, 0, a.key_bits, stream)
          : Sort::SortPairs(a.scratch, by_key, keys, owners, a.count, 0, a.key_bits, stream);
  if (error == cudaSuccess && a.slices > 1) {
    const auto slice_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(a.slices - 1)));
    error = Sort::SortPairs(a.scratch, by_slice, owners, keys, a.count, 0, slice_bits, stream);
  }
  a.scratch_bytes = std::max(by_key, by_slice);
  a.keys = keys.Current();
  return error;
}

}  // namespace tenfold::cuda
