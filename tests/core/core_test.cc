#include <cmath>
#include <random>

#include "tenfold/core/layout.h"
#include "tenfold/core/status.h"
#include "tests/support/array.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

std::vector<int64_t> CellsOf(const Layout& layout) {
  std::vector<int64_t> cells(layout.count(), layout.offset);
  Dims index(layout.rank(), 0);
  for (int64_t& cell : cells) {
    for (int64_t d = 0; d < layout.rank(); ++d) cell += index[d] * layout.strides[d];
    Advance(index, layout.shape);
  }
  return cells;
}

TEST(Layout, SlicesLikePython) {
  const Layout line = Layout::RowMajor({10});
  EXPECT_THAT(CellsOf(Must(line.Slice(0, -4, 100, 3))), testing::ElementsAre(6, 9));
  EXPECT_THAT(CellsOf(Must(line.Slice(0, 7, 2))), testing::IsEmpty());
  EXPECT_THAT(CellsOf(Must(line.Slice(0, 1, INT64_MAX, INT64_MAX))), testing::ElementsAre(1));
  EXPECT_TRUE(IsInvalid(line.Slice(0, 0, 5, -1), "-1"));
  EXPECT_TRUE(IsInvalid(line.Select(0, 10), "index 10"));
  EXPECT_TRUE(IsInvalid(line.Permute({1}), "dim 1"));
  EXPECT_TRUE(IsInvalid(line.Expand({3, 5}), "[3, 5]"));
}

TEST(Layout, ReshapeKeepsTheOrderOfElementsOrRefuses) {
  std::mt19937 random(1);
  int views = 0;
  for (int round = 0; round < 2000; ++round) {
    const Layout from =
        Must(Must(Layout::RowMajor({4, 6, 4}).Slice(random() % 3, 0, 4, 1 + random() % 2))
                 .Permute(round % 4 == 0 ? Dims{1, 0, 2} : Dims{0, 1, 2}));
    const int64_t first = 1 << random() % 3;
    const absl::StatusOr<Layout> to = from.Reshape({first, -1, 1, 1 << random() % 3});
    ASSERT_TRUE(to.ok() || !from.IsRowMajor());
    if (!to.ok()) continue;
    ASSERT_EQ(CellsOf(*to), CellsOf(from));
    views += from.IsRowMajor() ? 0 : 1;
  }
  EXPECT_GT(views, 100);
  EXPECT_TRUE(IsInvalid(Layout::RowMajor({6}).Reshape({4, -1}), "[4, -1]"));
}

TEST(Layout, OverlapIsExactForInterleavedViews) {
  EXPECT_FALSE(OverlapsItself({{3, 2}, {2, 3}}));
  EXPECT_TRUE(OverlapsItself({{4, 3}, {2, 3}}));
  EXPECT_TRUE(OverlapsItself({{2}, {0}}));
  EXPECT_FALSE(Overlap({{4}, {3}, 0}, {{4}, {3}, 1}));
  EXPECT_TRUE(Overlap({{4}, {3}, 0}, {{4}, {2}, 1}));
}

template <class Small>
void ExpectEveryValueRoundsToNearestEven() {
  using Bits = decltype(Small::bits);
  const auto value = [](uint32_t bits) {
    return static_cast<float>(std::bit_cast<Small>(static_cast<Bits>(bits)));
  };
  for (uint32_t bits = 0; std::isfinite(value(bits + 1)); ++bits) {
    const float middle = value(bits) + (value(bits + 1) - value(bits)) / 2;
    ASSERT_EQ(Small(value(bits)).bits, bits);
    ASSERT_EQ(static_cast<float>(Small(-value(bits))), -value(bits));
    ASSERT_EQ(Small(middle).bits, bits + bits % 2);
    ASSERT_EQ(Small(std::nextafter(middle, 0.0F)).bits, bits);
    ASSERT_EQ(Small(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_TRUE(std::isnan(static_cast<float>(Small(NAN))));
}

TEST(SmallFloat, RoundsToNearestEven) {
  ExpectEveryValueRoundsToNearestEven<Float16>();
  ExpectEveryValueRoundsToNearestEven<BFloat16>();
  ExpectEveryValueRoundsToNearestEven<Float8E4M3>();
  ExpectEveryValueRoundsToNearestEven<Float8E5M2>();
}

TEST(SmallFloat, HasThePublishedRanges) {
  EXPECT_EQ(Float16(65504.0F).bits, 0x7BFF);
  EXPECT_EQ(Float16(65520.0F).bits, 0x7C00);
  EXPECT_EQ(Float16(0x1p-24F).bits, 1);
  EXPECT_EQ(BFloat16(1.0F).bits, 0x3F80);
  EXPECT_EQ(Float8E4M3(448.0F).bits, 0x7E);
  EXPECT_EQ(Float8E4M3(0x1p-9F).bits, 1);
  EXPECT_TRUE(std::isnan(static_cast<float>(Float8E4M3(INFINITY))));
  EXPECT_EQ(Float8E5M2(57344.0F).bits, 0x7B);
  EXPECT_EQ(static_cast<float>(Float8E5M2(-1e9F)), -INFINITY);
}

TEST(Printable, EscapesControlsAndKeepsOtherText) {
  EXPECT_EQ(Printable("größe\x1b[2J\n\xff\xc2\x9b"), "größe\\x1b[2J\\x0a\\xff\\xc2\\x9b");
  EXPECT_LT(Quote(std::string(100000, 'x')).size(), 300);
}

}  // namespace
}  // namespace tenfold::test
