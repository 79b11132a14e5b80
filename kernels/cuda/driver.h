#pragma once

#include "tenfold/kernels/device/device.h"

namespace tenfold::cuda {

// The CUDA runtime is linked statically, and looks for the system's driver only when asked.
const GpuDriver& Driver();

}  // namespace tenfold::cuda
