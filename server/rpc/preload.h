#pragma once

#include <functional>
#include <string>

#include "tenfold/server/rpc/resources.h"

namespace tenfold::server {

// Loads and names tensors as a Load call would. `spec` is PATH[,KEY=VALUE]..., with the keys
// prefix, include, device, opaque and tenant.
absl::Status Preload(Resources& resources, const std::string& spec,
                     const std::function<bool()>& cancelled);

}  // namespace tenfold::server
