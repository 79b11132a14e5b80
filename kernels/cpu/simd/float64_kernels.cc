#include "tenfold/kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tenfold/kernels/cpu/simd/float64_kernels.cc"
#include "hwy/foreach_target.h"

#include "tenfold/kernels/cpu/simd/op_kernels.inc"

namespace tenfold::cpu {
namespace HWY_NAMESPACE {
const OpKernels* Float64Kernels() { return KernelsFor<double, Float64Formulas>(); }
}  // namespace HWY_NAMESPACE

#if HWY_ONCE
HWY_EXPORT(Float64Kernels);
const OpKernels& BestFloat64Kernels() { return *HWY_DYNAMIC_DISPATCH(Float64Kernels)(); }
#endif
}  // namespace tenfold::cpu
