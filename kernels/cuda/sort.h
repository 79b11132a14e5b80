#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

namespace tenfold::cuda {

// The keys of equally long slices, to be sorted each within its own.
struct SortArguments {
  uint64_t* keys;    // Afterwards the sorted ones, which may lie in `spare_keys`' memory.
  uint32_t* owners;  // The slice of each key. Null if there is only one.
  uint64_t* spare_keys;
  uint32_t* spare_owners;
  int64_t count;
  int64_t slices;
  int key_bits;
  std::byte* scratch = nullptr;
  size_t scratch_bytes = 0;
};
static_assert(sizeof(SortArguments) == 72);

// With no `scratch`, it only sets `scratch_bytes`.
cudaError_t SortSlices(SortArguments& a, cudaStream_t stream);

}  // namespace tenfold::cuda
