#pragma once

// kernels/ops, with one lane per thread.

#include <cuda_runtime.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "tenfold/kernels/cuda/kernel_table.h"

#define TENFOLD_OP __device__ __forceinline__
// CUDA's own word for this, __noinline__, cannot be a macro on the host: libstdc++ uses that name.
#define TENFOLD_CALL __device__ __attribute__((noinline))

namespace tenfold::cuda {

#include "tenfold/kernels/ops/scalar_lanes.inc"

#include "tenfold/kernels/ops/ops.inc"

template <class T>
using FormulasOf =
    std::conditional_t<kIsInteger<T>, Int64Formulas,
                       std::conditional_t<kIsWide<T>, Float64Formulas, Float32Formulas>>;

template <class Source>
inline constexpr bool kWeighs = requires { requires Source::kCanWeigh; };

// Calls `visit(std::type_identity<F>())` for the F of the list that has this id.
template <class... Formulas, class Visit>
TENFOLD_OP void VisitFormula(FormulaList<Formulas...> /*list*/, Formula id, Visit visit) {
  ((id == Formulas::kId ? visit(std::type_identity<Formulas>()) : void()), ...);
}

}  // namespace tenfold::cuda
