#pragma once

#include <memory>

#include "tenfold/server/rpc/holds.h"
#include "tenfold/server/rpc/housekeeper.h"
#include "tenfold/server/rpc/resources.h"

namespace tenfold::server {

// tenfold.v1.TensorService, apart from Hold. Both arguments must outlive it.
std::unique_ptr<ServiceBase> MakeService(Resources& resources, Housekeeper& housekeeper);

}  // namespace tenfold::server
