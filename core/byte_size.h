#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace tenfold {

// "1000", "500MB" or "1.5GiB", in any case. It is positive.
absl::StatusOr<int64_t> ParseByteSize(const std::string& text);

}  // namespace tenfold
