#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "tenfold/kernels/cuda/sort.h"

namespace tenfold::cuda {
namespace {

// CUB first says how much scratch it needs.
template <class Sort>
absl::Status WithScratch(Stream& stream, Sort sort) {
  size_t bytes = 0;
  TENFOLD_CUDA(stream.health(), sort, nullptr, bytes);
  TENFOLD_ASSIGN_OR_RETURN(std::byte* const scratch, stream.Scratch(bytes));
  TENFOLD_CUDA(stream.health(), sort, scratch, bytes);
  return absl::OkStatus();
}

}  // namespace

// By key, and then stably by slice. CUB's segmented sorts would give a long slice a single block.
absl::Status SortSlices(Stream& stream, int64_t count, int key_bits, int64_t slices,
                        uint64_t*& keys, uint32_t* owners) {
  using cub::DeviceRadixSort;
  TENFOLD_ASSIGN_OR_RETURN(uint64_t* const spare_keys, stream.Scratch<uint64_t>(count));
  cub::DoubleBuffer<uint64_t> both_keys(keys, spare_keys);
  if (slices == 1) {
    TENFOLD_RETURN_IF_ERROR(WithScratch(stream, [&](void* scratch, size_t& bytes) {
      return DeviceRadixSort::SortKeys(scratch, bytes, both_keys, count, 0, key_bits,
                                       stream.handle());
    }));
  } else {
    TENFOLD_ASSIGN_OR_RETURN(uint32_t* const spare_owners, stream.Scratch<uint32_t>(count));
    cub::DoubleBuffer<uint32_t> both_owners(owners, spare_owners);
    const int slice_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(slices - 1)));
    TENFOLD_RETURN_IF_ERROR(WithScratch(stream, [&](void* scratch, size_t& bytes) {
      return DeviceRadixSort::SortPairs(scratch, bytes, both_keys, both_owners, count, 0, key_bits,
                                        stream.handle());
    }));
    TENFOLD_RETURN_IF_ERROR(WithScratch(stream, [&](void* scratch, size_t& bytes) {
      return DeviceRadixSort::SortPairs(scratch, bytes, both_owners, both_keys, count, 0,
                                        slice_bits, stream.handle());
    }));
  }
  keys = both_keys.Current();
  return absl::OkStatus();
}

}  // namespace tenfold::cuda
