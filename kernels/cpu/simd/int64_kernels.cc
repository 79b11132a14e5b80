#include "tenfold/kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tenfold/kernels/cpu/simd/int64_kernels.cc"
#include "hwy/foreach_target.h"

#include "tenfold/kernels/cpu/simd/op_kernels.inc"

namespace tenfold::cpu {
namespace HWY_NAMESPACE {
const OpKernels* Int64Kernels() { return KernelsFor<int64_t, Int64Formulas>(); }
}  // namespace HWY_NAMESPACE

#if HWY_ONCE
HWY_EXPORT(Int64Kernels);
const OpKernels& BestInt64Kernels() { return *HWY_DYNAMIC_DISPATCH(Int64Kernels)(); }
#endif
}  // namespace tenfold::cpu
