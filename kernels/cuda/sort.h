#pragma once

#include "tenfold/kernels/cuda/stream.h"

namespace tenfold::cuda {

// Sorts the keys of `slices` equal slices, each within its own. They have `key_bits` bits. `owners`
// has each key's slice, unless there is only one. Both may end up in other scratch memory.
absl::Status SortSlices(Stream& stream, int64_t count, int key_bits, int64_t slices,
                        uint64_t*& keys, uint32_t* owners);

}  // namespace tenfold::cuda
