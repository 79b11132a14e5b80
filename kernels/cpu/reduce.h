#pragma once

#include "tenfold/kernels/device/device.h"

// The CPU's kernels, with the contracts of Device. All memory comes from an Allocator.
namespace tenfold::cpu {

// Bytes of state per result, on any device. States of N results take N times this.
int64_t StateBytes(const Recipe& recipe);

absl::Status Reduce(const Context& context, const Plan& plan, const Inputs& inputs,
                    const Outputs& outputs);
absl::Status Merge(const Context& context, const Recipe& recipe, int64_t result_count,
                   std::span<const std::byte* const> parts, const Outputs& outputs);
absl::Status Backward(const Context& context, const Plan& plan, const Inputs& inputs,
                      const std::byte* states, std::span<const Incoming> incoming,
                      std::byte* gradient);

}  // namespace tenfold::cpu
