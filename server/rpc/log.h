#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "spdlog/common.h"

namespace tenfold::server {

// Writes one JSON object to standard error: time, level, event and the fields.
void Log(spdlog::level::level_enum level, const char* event,
         std::initializer_list<std::pair<const char*, std::string>> fields = {});

}  // namespace tenfold::server
