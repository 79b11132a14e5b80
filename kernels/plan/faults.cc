#include "tenfold/kernels/plan/faults.h"

#include <cmath>
#include <cstring>

#include "tenfold/core/status.h"

namespace tenfold {

absl::Status NoResult(const Output& output) {
  if (!output.needs_elements) return ResultDoesNotFit(output);
  return Invalid(output.name, " has no value for a slice of integers with no elements left",
                 output.name.starts_with("kthvalue") ? ", or fewer than k" : "");
}

absl::Status ResultDoesNotFit(const Output& output) {
  return absl::OutOfRangeError(absl::StrCat(output.name, " does not fit ", NameOf(output.dtype)));
}

absl::Status ElementDoesNotFit(const std::byte* element, DType dtype, DType target) {
  return VisitDType(dtype, [&]<class T>(std::type_identity<T>) {
    T value;
    std::memcpy(&value, element, sizeof(value));
    return absl::OutOfRangeError(
        absl::StrCat("the element ", +Decode(value), " does not fit dtype ", NameOf(target)));
  });
}

absl::Status BadWeight(double weight) {
  if (!std::isfinite(weight)) return Invalid("weights must be finite, but one is ", weight);
  return Invalid("only sum and nansum take negative weights, but one is ", weight);
}

}  // namespace tenfold
