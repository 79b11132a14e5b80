#include "tenfold/kernels/cuda/device_code/forward.cuh"

namespace tenfold::cuda {

const ForwardKernels& Float32Kernels() {
  static const ForwardKernels table = KernelsOf<float>(Float32Formulas());
  return table;
}

const AccumulatorKernels& MomentsAndRangeKernels() {
  static const auto kernels = KernelsOf<Both<Moments<float>, Range<float>>, float>();
  return kernels;
}

}  // namespace tenfold::cuda
