#include "tenfold/core/shape.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/str_join.h"
#include "tenfold/core/status.h"

namespace tenfold {

absl::Status CheckShape(const Dims& shape) {
  if (shape.size() > kMaxRank) {
    return Invalid("a rank of ", shape.size(), " is above the limit of ", kMaxRank);
  }
  // Sizes of 0 are left out, because reducing such a dim away leaves the product of the others.
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) return Invalid("shape ", ToString(shape), " has a negative size");
    if (size > kMaxElements / count) {
      return Invalid("shape ", ToString(shape), " has more than 2^46 elements");
    }
    count *= std::max<int64_t>(size, 1);
  }
  return absl::OkStatus();
}

int64_t ElementCount(const Dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

absl::StatusOr<int64_t> WrapDim(int64_t dim, int64_t rank) {
  const int64_t span = std::max<int64_t>(rank, 1);
  if (dim < -span || dim >= span) {
    return Invalid("dim ", dim, " is out of range for a tensor of rank ", rank, " (expected ",
                   -span, " to ", span - 1, ")");
  }
  return dim < 0 ? dim + span : dim;
}

std::string ToString(const Dims& dims) {
  const auto shown = std::min<size_t>(dims.size(), kMaxRank);
  return absl::StrCat("[", absl::StrJoin(dims.data(), dims.data() + shown, ", "),
                      shown < dims.size() ? ", ...]" : "]");
}

}  // namespace tenfold
