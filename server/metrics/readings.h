#pragma once

#include <memory>
#include <string>

#include "prometheus/collectable.h"
#include "tenfold/server/engine/devices.h"
#include "tenfold/server/store/tenants.h"

namespace tenfold::server {

// The metrics that are read off the devices, the tenants and the process at each scrape.
std::shared_ptr<prometheus::Collectable> MakeReadings(const Devices& devices,
                                                      const Tenants& tenants, std::string version,
                                                      std::string grpc_version);

}  // namespace tenfold::server
