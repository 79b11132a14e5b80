#pragma once

#include "tenfold/kernels/cuda/stream.h"
#include "tenfold/kernels/device/device.h"

// The GPU's drivers, with the contracts of Device. They only enqueue their work.
namespace tenfold::cuda {

absl::Status Reduce(const Context& context, Stream& stream, const Plan& plan, const Inputs& inputs,
                    const Outputs& outputs);
absl::Status Merge(const Context& context, Stream& stream, const Recipe& recipe,
                   int64_t result_count, std::span<const std::byte* const> parts,
                   const Outputs& outputs);
absl::Status Backward(const Context& context, Stream& stream, const Plan& plan,
                      const Inputs& inputs, const std::byte* states,
                      std::span<const Incoming> incoming, std::byte* gradient);
absl::Status Select(const Context& context, Stream& stream, const Plan& plan, const Inputs& inputs,
                    const Selection& selection);
absl::Status Tally(const Context& context, Stream& stream, const Plan& plan, const Inputs& inputs,
                   const std::vector<double>& thresholds, int64_t* counts);

// The fields of the recipe's jobs before this one.
int64_t FirstField(const Recipe& recipe, size_t job);

}  // namespace tenfold::cuda
