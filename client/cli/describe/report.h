#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "tenfold/core/stored_tensor.h"

namespace tenfold::cli {

// Against another tensor, over the places where both are finite. NaN is undefined, here and below.
struct Difference {
  double largest = NAN, rms = NAN;
  double relative = NAN;   // Of the 2-norms of the difference and of the other tensor.
  int64_t mismatches = 0;  // The other places, unless both hold the same.
};

struct Description {
  std::string name;
  TensorType type;
  // Of the finite elements.
  double min = NAN, max = NAN, mean = NAN, std = NAN, norm = NAN;
  std::vector<int64_t> histogram = {};
  int64_t zeros = 0, nans = 0, infs = 0;
  std::optional<Difference> difference = {};
  std::string why_no_difference = {};
};

struct Report {
  std::vector<Description> descriptions;
  bool compared = false;
  std::vector<StoredTensor> only_in_other = {};
  int64_t skipped = 0;  // For a dtype that Tenfold lacks.
};

std::string AsJson(const Report& report);
std::string AsTable(const Report& report, bool colour);

}  // namespace tenfold::cli
