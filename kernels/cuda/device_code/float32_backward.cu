#include "tenfold/kernels/cuda/device_code/backward.cuh"

namespace tenfold::cuda {

Kernel<BackwardArguments> Float32Backward(bool weighted, bool recomputes) {
  return ChooseBackward<float>(weighted, recomputes);
}

}  // namespace tenfold::cuda
