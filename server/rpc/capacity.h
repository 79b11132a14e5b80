#pragma once

#include <cstdint>

// What this process may use: the machine's resources, within the limits of its container.
namespace tenfold::server {

int UsableCores();
int64_t UsableMemory();

}  // namespace tenfold::server
