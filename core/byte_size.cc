#include "tenfold/core/byte_size.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "tenfold/core/status.h"

namespace tenfold {

absl::StatusOr<int64_t> ParseByteSize(const std::string& text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view rest = lower;
  absl::ConsumeSuffix(&rest, "b");
  const bool binary = absl::ConsumeSuffix(&rest, "i");
  const size_t power = rest.empty() ? 0 : absl::string_view("kmgtpe").find(rest.back()) + 1;
  rest.remove_suffix(power > 0 ? 1 : 0);
  double bytes = 0;
  if (absl::SimpleAtod(rest, &bytes) && (power > 0 || !binary)) {
    bytes *= std::pow(binary ? 1024.0 : 1000.0, power);
    if (bytes >= 1 && bytes < 0x1p62) return static_cast<int64_t>(bytes);
  }
  return Invalid(Quote(text), " is not a size such as 8GiB");
}

}  // namespace tenfold
