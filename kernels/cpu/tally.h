#pragma once

#include <vector>

#include "tenfold/kernels/plan/plan.h"
#include "tenfold/kernels/runtime/context.h"

namespace tenfold::cpu {

// With the contract of Device::Tally.
absl::Status Tally(const Context& context, const Plan& plan, const Inputs& inputs,
                   const std::vector<double>& thresholds, int64_t* counts);

}  // namespace tenfold::cpu
