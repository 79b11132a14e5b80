#include "tenfold/kernels/cuda/device_code/forward.cuh"

namespace tenfold::cuda {

const ForwardKernels& Float64Kernels() {
  static const ForwardKernels table = KernelsOf<double>(Float64Formulas());
  return table;
}

}  // namespace tenfold::cuda
