#include "tenfold/kernels/cuda/device_code/backward.cuh"

namespace tenfold::cuda {

Kernel<BackwardArguments> Float64Backward(bool weighted, bool recomputes) {
  return ChooseBackward<double>(weighted, recomputes);
}

}  // namespace tenfold::cuda
