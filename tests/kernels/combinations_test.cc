// Features meet at random, since that is where wrong answers hide.
//
// Case N is drawn from the seed N. TENFOLD_TEST_FIRST_CASE and TENFOLD_TEST_CASES choose others
// than the first few.

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tests/kernels/draw.h"
#include "tests/kernels/oracle.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

using testing::AssertionResult;

int64_t Setting(const char* variable, int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoll(text) : otherwise;
}

bool HaveSameValues(const Array& a, const Array& b) {
  return std::ranges::equal(a.Values(), b.Values(), [](Exact x, Exact y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

// Each op is as right by itself, and has the same bits in another order and beside a histogram.
AssertionResult IsRightInOtherCompany(const Case& c, std::mt19937& random) {
  Case alone = c;
  alone.reduction.ops = {OneOf(c.reduction.ops, random)};
  if (AssertionResult right = Oracle(alone).Accepts(Results(alone)); !right) {
    return right << " for " << alone.reduction.ops[0].name << " alone";
  }
  const absl::StatusOr<std::vector<Array>> results = Results(c);
  if (!results.ok()) return testing::AssertionSuccess();
  Case other = c;
  std::ranges::rotate(other.reduction.ops, other.reduction.ops.begin() + 1);
  if (!c.operands.weights) {
    other.reduction.ops.push_back({.name = "histogram", .bins = 3, .range = {-1, 2}});
  }
  Case first = c;
  first.reduction.ops.resize(1);
  const size_t moved = Must(Results(first)).size();
  const std::vector<Array> others = Must(Results(other));
  for (size_t i = 0; i < results->size(); ++i) {
    if (HaveSameValues((*results)[(i + moved) % results->size()], others[i])) continue;
    return testing::AssertionFailure() << "result " << i << " changes when the first op goes last";
  }
  return testing::AssertionSuccess();
}

AssertionResult IsRightInRandomPieces(const Case& c,
                                      const std::vector<std::optional<Array>>& incoming,
                                      std::mt19937& random) {
  const Dims& dims = c.reduction.dims;
  const Dims& shape = c.input.shape();
  if (shape.empty() || !HasState(c) || !Results(c).ok()) return testing::AssertionSuccess();
  const int64_t dim = dims.empty() ? random() % shape.size() : dims[random() % dims.size()];
  Dims edges = {0, shape[dim]};
  for (auto cuts = 1 + random() % 3; cuts > 0; --cuts) edges.push_back(random() % (shape[dim] + 1));
  std::ranges::sort(edges);
  return IsRightInPieces(c, dim, edges, incoming);
}

AssertionResult IsRightInEveryWay(const Case& c, std::mt19937& random) {
  const Oracle oracle(c);
  const auto incoming = RandomIncoming(oracle.Incoming(), random);
  if (AssertionResult right = IsRight(c, oracle, incoming); !right) return right;
  if (AssertionResult right = IsRightInOtherCompany(c, random); !right) return right;
  return IsRightInRandomPieces(c, incoming, random);
}

TENFOLD_ON_EVERY_TARGET(Combinations);

TEST_P(Combinations, AreRight) {
  const int64_t first = Setting("TENFOLD_TEST_FIRST_CASE", 0);
  const int64_t count = Setting("TENFOLD_TEST_CASES", GetParam().emulated ? 500 : 3000);
  for (int64_t number = first; number < first + count; ++number) {
    std::mt19937 random(number);
    const Case c = RandomCase(random);
    SCOPED_TRACE(absl::StrCat("case ", number, ": ", ToString(c)));
    try {
      EXPECT_TRUE(IsRightInEveryWay(c, random));
    } catch (const std::runtime_error& refusal) {
      ADD_FAILURE() << refusal.what();
    }
  }
}

}  // namespace
}  // namespace tenfold::test
