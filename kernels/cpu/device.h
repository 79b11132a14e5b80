#pragma once

#include <memory>

#include "tenfold/kernels/device/device.h"

namespace tenfold::cpu {

// `allocator` must outlive the device.
std::unique_ptr<Device> MakeDevice(Allocator& allocator);

}  // namespace tenfold::cpu
