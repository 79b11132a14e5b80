#pragma once

#include <functional>

#include "report.h"
#include "tenfold/client.h"

namespace tenfold::cli {

// A tensor as one or more pieces, each of which is on the server only while it is held.
struct Pieces {
  int64_t count;
  std::function<absl::StatusOr<Tensor>(int64_t index)> get;
};

// Fills in the statistics and the counts.
absl::Status Measure(const Client& client, const Pieces& tensor, Description& description);
// Needs those.
absl::Status AddHistogram(const Client& client, const Pieces& tensor, Description& description);
// The pieces of the two have equal shapes.
absl::StatusOr<Difference> Compare(const Client& client, const Pieces& tensor, const Pieces& other);

}  // namespace tenfold::cli
