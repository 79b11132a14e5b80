#pragma once

#include <array>
#include <span>
#include <string_view>

#include "tenfold/kernels/plan/formula.h"

namespace tenfold {

// How the dtype of a result follows from that of the elements.
enum class ResultRule : uint8_t {
  kNone,       // There is no such result.
  kSame,       //
  kWidened,    // Integers give int64 or uint64.
  kFloating,   // Integers are refused.
  kToFloat32,  // Integers give float32.
  kInt64,
  kFloat64,
  kBool,
};

enum OpTraits : unsigned {
  kSkipsNan = 1,
  kTakesWeights = 2,
  kTakesNegativeWeights = 4,
  kTakesCorrection = 8,
  kTakesP = 16,
  kTakesK = 32,
  kTakesQ = 64,
  kTakesInterpolation = 128,
  kTakesBins = 256,
};

struct ResultInfo {
  const char* name = "";  // Given where an op has two results.
  Formula formula = Formula::kEnd;
  ResultRule rule = ResultRule::kNone;
  bool smallest = false;
};

struct OpInfo {
  const char* name;
  unsigned traits;
  std::array<ResultInfo, 2> results;
  Statistic statistic = Statistic::kNone;

  bool Has(OpTraits trait) const { return (traits & trait) != 0; }
};

std::span<const OpInfo> OpTable();

// Null if there is no such op.
const OpInfo* FindOp(std::string_view name);

// What a formula's gradient depends on, besides the incoming gradient.
enum GradientNeeds : unsigned { kNeedsState = 1, kNeedsElements = 2 };

struct FormulaInfo {
  Accumulator accumulator;
  unsigned gradient_needs;
};

FormulaInfo InfoOf(Formula formula);

}  // namespace tenfold
