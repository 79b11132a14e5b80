#pragma once

#include "tenfold/kernels/device/device.h"

namespace tenfold::server {

// Runs a few reductions and gradients of each access pattern on both, and compares them.
absl::Status SelfTest(const Context& context, Device& cpu, Device& gpu);

}  // namespace tenfold::server
