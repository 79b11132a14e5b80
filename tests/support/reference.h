#pragma once

#include <string>
#include <vector>

#include "tenfold/core/reduction.h"
#include "tests/support/array.h"

// The ops of docs/reductions.md by their textbook formulas, one slice at a time. It shares no code
// with the kernels or the planner.
namespace tenfold::test {

// An element that `where` and `weights` leave in its slice, after `minus`, `abs` and the cast.
struct Member {
  Exact value;
  Exact weight;
  int64_t position;
};

// Which column of the accuracy table a result is held to.
enum class Bound { kExact, kSum, kRelative, kProduct, kInterpolated };

struct Truth {
  Exact value = 0;
  Bound bound = Bound::kExact;
  Exact magnitude = 0;               // S or R.
  Exact slack = 1;                   // Of the value and the gradient: max(|p|, 1/|p|).
  Exact conditioning = 1;            // Of a float64 gradient: S / std.
  bool undefined = false;            // For integers, the call must fail.
  std::vector<Exact> gradient = {};  // By member.
};

// One Truth for each of the op's results, and of a quantile for each q.
std::vector<Truth> Evaluate(const Op& op, const std::vector<Member>& slice);

// The largest error that docs/reductions.md allows. `count` is the length of the slice.
Exact ValueTolerance(const Truth& truth, DType dtype, int64_t count);
Exact GradientTolerance(const Truth& truth, Exact largest, DType dtype, int64_t count);

}  // namespace tenfold::test
