#include "tenfold/kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tenfold/kernels/cpu/simd/float32_kernels.cc"
#include "hwy/foreach_target.h"

#include "tenfold/kernels/cpu/simd/op_kernels.inc"

namespace tenfold::cpu {
namespace HWY_NAMESPACE {
const OpKernels* Float32Kernels() { return KernelsFor<float, Float32Formulas>(); }
}  // namespace HWY_NAMESPACE

#if HWY_ONCE
HWY_EXPORT(Float32Kernels);
const OpKernels& BestFloat32Kernels() { return *HWY_DYNAMIC_DISPATCH(Float32Kernels)(); }
#endif
}  // namespace tenfold::cpu
