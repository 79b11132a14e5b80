#pragma once

#include <cstddef>
#include <cstdint>

#include "tenfold/kernels/plan/plan.h"

// Copies between a strided tensor and dense memory. `first` and `count` select elements in
// row-major order.
namespace tenfold::cpu {

void ReadElements(const TensorRef& tensor, int64_t first, int64_t count, std::byte* dense);
void WriteElements(const std::byte* dense, int64_t first, int64_t count, const TensorRef& tensor);

}  // namespace tenfold::cpu
