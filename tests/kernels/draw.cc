#include "tests/kernels/draw.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tenfold::test {
namespace {

using enum DType;

DType AnyDType(std::mt19937& random) { return static_cast<DType>(1 + random() % kDTypeCount); }

// Mostly the two that have kernels of their own.
DType LikelyDType(std::mt19937& random) {
  return OneIn(3, random) ? AnyDType(random) : OneOf<DType>({kFloat32, kFloat64}, random);
}

// Factors that take numbers near 1 to the ends of the dtype's range, and of narrower ones'.
std::vector<Exact> ScalesOf(DType dtype) {
  if (dtype == kFloat64) return {1e-315L, 1e-170L, 1e-60L, 1e60L, 1e170L, 1e307L};
  if (dtype == kFloat32 || dtype == kBFloat16) return {1e-41L, 1e-20L, 1e20L, 1e37L};
  return dtype == kFloat16 ? std::vector{1e-6L, 4e3L} : std::vector{1e-2L, 30.0L};
}

Dims RandomShape(std::mt19937& random) {
  Dims shape(random() % 5);
  for (int64_t& size : shape) size = 1 + random() % 4;
  if (shape.empty()) return shape;
  // Long enough for several tiles, now and then.
  const int longest = shape.size() > 2 ? 40 : OneIn(10, random) ? 2500 : 150;
  shape[random() % shape.size()] = OneIn(50, random) ? 0 : 1 + random() % longest;
  return shape;
}

Layout RandomLayout(const Dims& shape, std::mt19937& random) {
  return OneIn(2, random) ? Layout::RowMajor(shape) : RandomView(shape, random);
}

Array RandomValues(DType dtype, const Layout& layout, std::mt19937& random) {
  Array array = Random(dtype, layout, random);
  if (!IsFloating(dtype)) return array;
  const std::vector<Exact> values = array.Values();
  const std::vector<Exact> scales = ScalesOf(dtype);
  const Exact scale = OneOf(scales, random);
  const auto kind = random() % 8;
  array.Fill([&](int64_t i) -> Exact {
    switch (kind) {
      case 0: return values[i] * scale;
      case 1: return values[i] * (OneIn(3, random) ? 1 : scale);
      case 2: return values[i] * OneOf(scales, random);
      case 3: return values[i] + (dtype == kFloat64 ? 1e13L : SizeOf(dtype) == 4 ? 1e6L : 100);
      case 4: return std::round(values[i]);
      default: return values[i];
    }
  });
  if (OneIn(4, random)) {
    const auto specials = OneOf<std::vector<Exact>>(
        {{NAN}, {NAN}, {0.0L, -0.0L}, {HUGE_VALL}, {NAN, HUGE_VALL, -HUGE_VALL}}, random);
    Sprinkle(array, specials, OneOf<int>({2, 10, 100}, random), random);
  }
  return array;
}

Array RandomWeights(const Layout& layout, std::mt19937& random) {
  const DType dtype =
      OneOf<DType>({kFloat32, kFloat32, kFloat64, kFloat64, kFloat16, kUInt8}, random);
  const auto scales = dtype == kFloat64   ? std::vector{1e-100L, 1e-20L, 1e20L, 1e100L}
                      : dtype == kFloat32 ? std::vector{1e-30L, 1e-20L, 1e20L}
                                          : std::vector{1.0L};
  const Exact scale = OneOf(scales, random);
  // Of this many weights, one is left as it is. A few heavy ones among light ones are the hardest.
  const int unscaled = OneOf<int>({1, 2, 30, 1000}, random);
  return Array(dtype, layout).Fill([&](int64_t) {
    return random() % 8 * 0.7L * (OneIn(unscaled, random) ? 1 : scale);
  });
}

// Spoils the weights of elements that take part in none of the ops.
void SpoilIdleWeights(Case& c, std::mt19937& random) {
  const Dims& shape = c.input.shape();
  const bool skips_nan =
      std::ranges::all_of(c.reduction.ops, [](const Op& op) { return op.name.starts_with("nan"); });
  const std::vector<Exact> values = c.input.Values();
  const std::vector<Exact> mask = Expanded(c.operands.where, shape, 1);
  const std::vector<Exact> weights = Expanded(c.operands.weights, shape, 1);
  const DType dtype = c.operands.weights.value().ref.dtype;
  if (!IsFloating(dtype)) return;
  c.operands.weights = Array(dtype, shape).Fill([&](int64_t i) {
    const bool idle = mask[i] == 0 || (skips_nan && std::isnan(values[i]));
    return idle ? OneOf<Exact>({NAN, HUGE_VALL, -1}, random) : weights[i];
  });
}

}  // namespace

Layout RandomView(const Dims& shape, std::mt19937& random) {
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  Layout layout{shape, Dims(shape.size()), static_cast<int64_t>(random() % 5)};
  int64_t stride = random() % 4 == 0 ? 2 : 1;
  for (const size_t d : order) {
    layout.strides[d] = random() % 8 == 0 ? 0 : stride;
    stride *= shape[d] + (random() % 3 == 0 ? 1 : 0);
  }
  return layout;
}

Dims RandomBroadcast(Dims shape, std::mt19937& random) {
  for (int64_t& size : shape) size = random() % 3 == 0 ? 1 : size;
  if (!shape.empty() && shape[0] == 1) shape.erase(shape.begin());
  return shape;
}

void Sprinkle(const Array& array, const std::vector<Exact>& specials, int one_in,
              std::mt19937& random) {
  const std::vector<Exact> values = array.Values();
  array.Fill(
      [&](int64_t i) { return OneIn(one_in, random) ? OneOf(specials, random) : values[i]; });
}

Case RandomCase(std::mt19937& random) {
  const Dims shape = RandomShape(random);
  const DType dtype = LikelyDType(random);
  Case c{RandomValues(dtype, RandomLayout(shape, random), random)};
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (OneIn(2, random)) c.reduction.dims.push_back(dim);
  }
  c.reduction.keepdim = OneIn(2, random);
  c.reduction.abs = OneIn(4, random);
  if (OneIn(3, random)) c.reduction.dtype = LikelyDType(random);

  const auto operand_layout = [&] { return RandomLayout(RandomBroadcast(shape, random), random); };
  if (OneIn(4, random)) c.operands.where = Random(kBool, operand_layout(), random);
  if (IsFloating(c.reduction.dtype.value_or(dtype))) {
    if (OneIn(3, random)) c.operands.weights = RandomWeights(operand_layout(), random);
    if (OneIn(5, random)) {
      const DType subtracted = LikelyDType(random);
      c.operands.minus = RandomValues(subtracted, operand_layout(), random);
    }
  }

  const std::vector<Op> allowed = OpsFor(c);
  for (auto count = 1 + random() % 4; count > 0; --count) {
    c.reduction.ops.push_back(OneOf(allowed, random));
  }
  if (c.operands.weights && OneIn(3, random)) SpoilIdleWeights(c, random);
  return c;
}

std::vector<std::optional<Array>> RandomIncoming(std::vector<std::optional<Array>> incoming,
                                                 std::mt19937& random) {
  bool is_first = true;
  for (std::optional<Array>& gradient : incoming) {
    if (!gradient) continue;
    if (!std::exchange(is_first, false) && OneIn(4, random)) {
      gradient.reset();
    } else if (OneIn(3, random)) {
      const DType dtype = OneIn(4, random) ? kFloat64 : gradient->ref.dtype;
      const Exact scale = OneOf(ScalesOf(dtype), random);
      const std::vector<Exact> values = gradient->Values();
      gradient = Array(dtype, gradient->shape()).Fill([&](int64_t i) { return values[i] * scale; });
    }
  }
  return incoming;
}

}  // namespace tenfold::test
