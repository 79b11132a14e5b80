#pragma once

#include <array>

#include "tenfold/kernels/cuda/arguments.h"

// The kernels that the .cu files instantiate.
namespace tenfold::cuda {

template <class Arguments>
using Kernel = void (*)(Arguments);

struct AccumulatorKernels {
  int fields = 0;
  Kernel<FoldArguments> fold = nullptr;
  Kernel<FoldArguments> weighted_fold = nullptr;
  Kernel<MergeArguments> merge = nullptr;
};

using ForwardKernels = std::array<AccumulatorKernels, static_cast<size_t>(Accumulator::kEnd)>;

const ForwardKernels& Float32Kernels();
const ForwardKernels& Float64Kernels();
const ForwardKernels& Int64Kernels();
// Moments and range of float32 from one read, without weights.
const AccumulatorKernels& MomentsAndRangeKernels();

// One that `recomputes` needs no states, but a lane for every tile of a slice.
Kernel<BackwardArguments> Float32Backward(bool weighted, bool recomputes);
Kernel<BackwardArguments> Float64Backward(bool weighted, bool recomputes);

Kernel<CopyArguments> CopyKernel();

}  // namespace tenfold::cuda
