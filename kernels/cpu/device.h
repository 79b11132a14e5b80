#pragma once

#include <memory>

#include "tenfold/kernels/device/device.h"

namespace tenfold::cpu {

// `allocator` must outlive the device.
std::unique_ptr<Device> MakeDevice(Allocator& allocator);

// For the whole process. Call it before any kernel runs.
void AvoidAvx512();

}  // namespace tenfold::cpu
