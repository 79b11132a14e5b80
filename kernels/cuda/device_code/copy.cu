#include "tenfold/kernels/cuda/device_code/walk.cuh"

namespace tenfold::cuda {
namespace {

template <class Word>
TENFOLD_OP void CopyWord(const CopyArguments& a, int64_t strided_index, int64_t dense_index) {
  Word& strided = reinterpret_cast<Word*>(a.strided)[strided_index];
  Word& dense = reinterpret_cast<Word*>(a.dense)[dense_index];
  (a.to_dense ? dense : strided) = a.to_dense ? strided : dense;
}

__global__ void __launch_bounds__(kBlockThreads) Copy(const __grid_constant__ CopyArguments a) {
  const int64_t index = (a.first_block + blockIdx.x) * kBlockThreads + threadIdx.x;
  if (index >= a.count) return;
  const int64_t cell = Moved({}, a.digits, a.digit_count, a.first + index).at[kInput];
  if (a.element_bytes == 1) return CopyWord<uint8_t>(a, cell, index);
  if (a.element_bytes == 2) return CopyWord<uint16_t>(a, cell, index);
  if (a.element_bytes == 4) return CopyWord<uint32_t>(a, cell, index);
  CopyWord<uint64_t>(a, cell, index);
}

}  // namespace

Kernel<CopyArguments> CopyKernel() { return Copy; }

}  // namespace tenfold::cuda
