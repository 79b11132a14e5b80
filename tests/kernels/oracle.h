#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "tests/kernels/harness.h"
#include "tests/support/reference.h"

namespace tenfold::test {

// What a case must give, by the reference.
class Oracle {
 public:
  explicit Oracle(const Case& c);

  // Results within their bounds, or a failure where an integer result is undefined or too large.
  testing::AssertionResult Accepts(const absl::StatusOr<std::vector<Array>>& results) const;
  testing::AssertionResult AcceptsGradient(const std::vector<std::optional<Array>>& incoming,
                                           const Array& gradient) const;

  // Seeded incoming gradients for the floating outputs; empty if there is no gradient.
  std::vector<std::optional<Array>> Incoming() const;

  // Whether the cast refuses an element, which fails every call.
  bool misfits() const { return misfits_; }

 private:
  struct Source {
    int64_t index;  // In the input.
    Exact sign;     // The derivative of `abs`.
  };

  void Collect();

  Case case_;
  Plan plan_;
  bool misfits_ = false;
  std::vector<std::vector<Member>> slices_;
  std::vector<std::vector<Source>> sources_;
  std::vector<std::vector<Truth>> truths_;  // By output, then by q and slice.
};

// Holds every way to the case's results and gradient to the reference.
testing::AssertionResult IsRight(const Case& c);
testing::AssertionResult IsRight(const Case& c, const Oracle& oracle,
                                 const std::vector<std::optional<Array>>& incoming);

// The same for the pieces between `edges` of a reduced dim. Their states are merged one at a time,
// last piece first, and every other one is the CPU's.
testing::AssertionResult IsRightInPieces(const Case& whole, int64_t dim, const Dims& edges,
                                         const std::vector<std::optional<Array>>& incoming);

// The same for each op that suits the case, one at a time.
testing::AssertionResult IsRightForEveryOp(Case c);

}  // namespace tenfold::test
