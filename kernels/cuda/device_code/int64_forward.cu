#include "tenfold/kernels/cuda/device_code/forward.cuh"

namespace tenfold::cuda {

const ForwardKernels& Int64Kernels() {
  static const ForwardKernels table = KernelsOf<int64_t>(Int64Formulas());
  return table;
}

}  // namespace tenfold::cuda
