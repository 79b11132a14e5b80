#include "tenfold/kernels/plan/op_table.h"

namespace tenfold {
namespace {

using enum ResultRule;
using F = Formula;
using S = Statistic;

constexpr unsigned kSums = kTakesWeights | kTakesNegativeWeights;
constexpr unsigned kSpread = kTakesWeights | kTakesCorrection;
constexpr unsigned kRanks = kTakesQ | kTakesInterpolation;
constexpr std::array<ResultInfo, 2> kValuesAndIndices = {
    {{"values", F::kOrderValue, kSame}, {"indices", F::kOrderIndex, kInt64}}};

// clang-format off
constexpr OpInfo kOps[] = {
    {"sum",           kSums,                     {{{"", F::kSum, kWidened}}}},
    {"nansum",        kSums | kSkipsNan,         {{{"", F::kSum, kWidened}}}},
    {"mean",          kTakesWeights,             {{{"", F::kMean, kFloating}}}},
    {"nanmean",       kTakesWeights | kSkipsNan, {{{"", F::kMean, kFloating}}}},
    {"prod",          0,                         {{{"", F::kProduct, kWidened}}}},
    {"nanprod",       kSkipsNan,                 {{{"", F::kProduct, kWidened}}}},
    {"count_nonzero", 0,                         {{{"", F::kNonzeros, kInt64}}}},
    {"all",           0,                         {{{"", F::kAll, kBool}}}},
    {"any",           0,                         {{{"", F::kAny, kBool}}}},
    {"var",           kSpread,                   {{{"", F::kVariance, kFloating}}}},
    {"nanvar",        kSpread | kSkipsNan,       {{{"", F::kVariance, kFloating}}}},
    {"std",           kSpread,                   {{{"", F::kDeviation, kFloating}}}},
    {"nanstd",        kSpread | kSkipsNan,       {{{"", F::kDeviation, kFloating}}}},
    {"var_mean",      kSpread,                   {{{"var", F::kVariance, kFloating},
                                                   {"mean", F::kMean, kFloating}}}},
    {"std_mean",      kSpread,                   {{{"std", F::kDeviation, kFloating},
                                                   {"mean", F::kMean, kFloating}}}},
    {"norm",          kTakesP,                   {{{"", F::kNorm, kFloating}}}},
    {"rms",           kTakesWeights,             {{{"", F::kRms, kFloating}}}},
    {"nanrms",        kTakesWeights | kSkipsNan, {{{"", F::kRms, kFloating}}}},
    {"logsumexp",     0,                         {{{"", F::kLogSumExp, kToFloat32}}}},
    {"amax",          0,                         {{{"", F::kTiedExtreme, kSame}}}},
    {"amin",          0,                         {{{"", F::kTiedExtreme, kSame, true}}}},
    {"nanmax",        kSkipsNan,                 {{{"", F::kTiedExtreme, kSame}}}},
    {"nanmin",        kSkipsNan,                 {{{"", F::kTiedExtreme, kSame, true}}}},
    {"aminmax",       0,                         {{{"min", F::kTiedExtreme, kSame, true},
                                                   {"max", F::kTiedExtreme, kSame}}}},
    {"max",           0,                         {{{"values", F::kIndexedExtreme, kSame},
                                                   {"indices", F::kExtremeIndex, kInt64}}}},
    {"min",           0,                         {{{"values", F::kIndexedExtreme, kSame, true},
                                                   {"indices", F::kExtremeIndex, kInt64, true}}}},
    {"argmax",        0,                         {{{"", F::kExtremeIndex, kInt64}}}},
    {"argmin",        0,                         {{{"", F::kExtremeIndex, kInt64, true}}}},
    {"median",          0,                   kValuesAndIndices, S::kMedian},
    {"nanmedian",       kSkipsNan,           kValuesAndIndices, S::kMedian},
    {"median_value",    0,                   {{{"", F::kOrderTied, kSame}}}, S::kMedian},
    {"nanmedian_value", kSkipsNan,           {{{"", F::kOrderTied, kSame}}}, S::kMedian},
    {"kthvalue",        kTakesK,             kValuesAndIndices, S::kKth},
    {"mode",            0,                   kValuesAndIndices, S::kMode},
    {"quantile",        kRanks,              {{{"", F::kOrderValue, kFloating}}}, S::kQuantile},
    {"nanquantile",     kRanks | kSkipsNan,  {{{"", F::kOrderValue, kFloating}}}, S::kQuantile},
    {"histogram",       kTakesBins,           {{{"counts", F::kBinCounts, kInt64},
                                                {"edges", F::kBinEdges, kFloat64}}}},
    {"approx_quantile", kTakesBins | kTakesQ, {{{"", F::kBinnedQuantile, kFloat64}}}},
};
// clang-format on

}  // namespace

std::span<const OpInfo> OpTable() { return kOps; }

const OpInfo* FindOp(std::string_view name) {
  for (const OpInfo& op : kOps) {
    if (op.name == name) return &op;
  }
  return nullptr;
}

FormulaInfo InfoOf(Formula formula) {
  using A = Accumulator;
  constexpr unsigned kBoth = kNeedsState | kNeedsElements;
  switch (formula) {
    case F::kSum:
    case F::kIntegerSum: return {A::kSum, 0};
    case F::kMean: return {A::kSum, kNeedsState};
    case F::kNorm1: return {A::kAbsoluteSum, kNeedsElements};
    case F::kNorm2:
    case F::kRms: return {A::kSquareSum, kBoth};
    case F::kNorm: return {A::kPowerSum, kBoth};
    case F::kVariance:
    case F::kDeviation: return {A::kMoments, kBoth};
    case F::kMomentsMean: return {A::kMoments, kNeedsState};
    case F::kProduct: return {A::kProduct, kBoth};
    case F::kLogSumExp: return {A::kLogSumExp, kBoth};
    case F::kRangeEnd: return {A::kRange, 0};
    case F::kTiedExtreme: return {A::kExtreme, kBoth};
    case F::kIndexedExtreme:
    case F::kExtremeIndex: return {A::kExtreme, kNeedsState};
    default: return {A::kCount, 0};
  }
}

}  // namespace tenfold
