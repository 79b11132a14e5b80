#include "tenfold/kernels/plan/recipe.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tenfold/core/status.h"
#include "tenfold/kernels/plan/op_table.h"

namespace tenfold {
namespace {

DType ElementDType(const Signature& signature) { return signature.cast.value_or(signature.input); }

absl::StatusOr<Interpolation> InterpolationOf(const Op& op) {
  constexpr const char* kNames[] = {"linear", "lower", "higher", "nearest", "midpoint"};
  if (op.interpolation.empty()) return Interpolation::kLinear;
  const auto* found = std::find(std::begin(kNames), std::end(kNames), op.interpolation);
  if (found != std::end(kNames)) return static_cast<Interpolation>(found - kNames);
  return Invalid("the interpolation ", Quote(op.interpolation), " is not one of ",
                 absl::StrJoin(kNames, ", "));
}

absl::Status CheckRanks(const Op& op, const OpInfo& info) {
  if (op.k.has_value() != info.Has(kTakesK))
    return Invalid(op.name, op.k ? " takes no k" : " needs k");
  if (op.k.value_or(1) < 1) return Invalid("k counts from 1, and cannot be ", op.k.value_or(1));
  if (!info.Has(kTakesInterpolation) && !op.interpolation.empty()) {
    return Invalid(op.name, " takes no interpolation");
  }
  if (!info.Has(kTakesQ)) {
    return op.q.empty() && !op.q_axis ? absl::OkStatus() : Invalid(op.name, " takes no q");
  }
  if (op.q.empty() || op.q.size() > kMaxQuantiles) {
    return Invalid(op.name, " needs 1 to ", kMaxQuantiles, " values of q, not ", op.q.size());
  }
  for (const double q : op.q) {
    if (!(q >= 0 && q <= 1))
      return Invalid("q must be from 0 to 1, not ", absl::StrFormat("%.15g", q));
  }
  return absl::OkStatus();
}

// Checks an op against its row and fills in its defaults.
absl::StatusOr<const OpInfo*> Resolve(Op& op, const Signature& signature) {
  const OpInfo* info = FindOp(op.name);
  if (info == nullptr) {
    const auto name = [](std::string* out, const OpInfo& row) { *out += row.name; };
    return Invalid("unknown op ", Quote(op.name), "; the ops are ",
                   absl::StrJoin(OpTable(), ", ", name));
  }
  if (op.correction && !info->Has(kTakesCorrection))
    return Invalid(op.name, " takes no correction");
  if (op.p && !info->Has(kTakesP)) return Invalid(op.name, " takes no p");
  if (signature.weighted && !info->Has(kTakesWeights)) return Invalid(op.name, " takes no weights");
  if (!std::isfinite(op.correction.value_or(0))) {
    return Invalid("correction must be finite, not ", op.correction.value());
  }
  if (std::isnan(op.p.value_or(0))) return Invalid("p must be a number, not nan");
  TENFOLD_RETURN_IF_ERROR(CheckRanks(op, *info));
  if (info->Has(kTakesBins)) {
    TENFOLD_RETURN_IF_ERROR(ResolveBins(op));
  } else if (op.bins || !op.edges.empty() || !op.range.empty()) {
    return Invalid(op.name, " takes no bins, range or edges");
  }
  op.q_axis |= op.q.size() > 1;
  if (info->Has(kTakesCorrection)) op.correction = op.correction.value_or(1);
  if (info->Has(kTakesP)) op.p = op.p.value_or(2);
  return info;
}

absl::StatusOr<DType> ResultDType(const Op& op, ResultRule rule, const Signature& signature) {
  const DType element = ElementDType(signature);
  if (rule == ResultRule::kInt64) return DType::kInt64;
  if (rule == ResultRule::kFloat64) return DType::kFloat64;
  if (rule == ResultRule::kBool) return DType::kBool;
  if (IsFloating(element) || rule == ResultRule::kSame) return ComputedAs(element);
  if (rule == ResultRule::kToFloat32) return DType::kFloat32;
  if (rule == ResultRule::kFloating) {
    return Invalid(op.name, " of ", NameOf(element), " needs a floating dtype, such as float32");
  }
  return signature.cast || element == DType::kUInt64 ? element : DType::kInt64;
}

Formula NormFormula(double p) {
  if (std::isinf(p)) return Formula::kTiedExtreme;
  if (p == 0) return Formula::kNonzeros;
  if (p == 1) return Formula::kNorm1;
  return p == 2 ? Formula::kNorm2 : Formula::kNorm;
}

bool ComputesMoments(const Signature& signature, bool skip_nan) {
  return std::any_of(signature.ops.begin(), signature.ops.end(), [&](const Op& op) {
    const OpInfo* info = FindOp(op.name);
    return info != nullptr && info->Has(kTakesCorrection) && info->Has(kSkipsNan) == skip_nan;
  });
}

Element ElementFor(Accumulator accumulator, const Signature& signature) {
  const DType dtype = ElementDType(signature);
  const bool narrow = HoldsExactly(DType::kFloat32, dtype);
  if (!IsFloating(dtype)) {
    if (accumulator == Accumulator::kProduct) return Element::kInt64;
    if (!narrow && accumulator != Accumulator::kLogSumExp) return Element::kInt64;
  }
  // A difference keeps its float64 precision unless a cast rounds it.
  const bool wide = !narrow || signature.wide_weights || (signature.subtracts && !signature.cast);
  return wide ? Element::kFloat64 : Element::kFloat32;
}

// Turns a row's formula into the cheapest one for these parameters and dtypes.
void Specialize(Output& output, const Op& op, const Signature& signature, Purpose purpose) {
  Params& params = output.params;
  if (output.formula == Formula::kNorm) {
    const double p = op.p.value_or(2);
    output.formula = NormFormula(p);
    output.needs_elements = p < 0;
    params.p = output.formula == Formula::kNorm ? p : 0;
    params.magnitude = std::isinf(p);
    params.smallest = std::isinf(p) && p < 0;
  }
  output.needs_elements |= InfoOf(output.formula).accumulator == Accumulator::kExtreme;
  if (output.formula == Formula::kSum && params.integer) output.formula = Formula::kIntegerSum;
  if (output.formula == Formula::kMean && ComputesMoments(signature, params.skip_nan)) {
    output.formula = Formula::kMomentsMean;
  }
  if (output.formula == Formula::kTiedExtreme && purpose == Purpose::kResults &&
      !params.magnitude) {
    output.formula = Formula::kRangeEnd;
    params.lower = std::exchange(params.smallest, false);
  }
}

// The magnitude of the lowest int64 is no int64.
bool IsUnsigned(const Signature& signature) {
  return ElementDType(signature) == DType::kUInt64 || signature.abs;
}

KeyKind KeysFor(const Signature& signature) {
  const Element element = ElementFor(Accumulator::kExtreme, signature);
  if (element == Element::kInt64) return IsUnsigned(signature) ? KeyKind::kUInt64 : KeyKind::kInt64;
  return element == Element::kFloat32 ? KeyKind::kFloat32 : KeyKind::kFloat64;
}

template <class T>
int IndexOfDistinct(T item, std::vector<T>& items) {
  const auto index = std::find(items.begin(), items.end(), item) - items.begin();
  if (index == std::ssize(items)) items.push_back(std::move(item));
  return static_cast<int>(index);
}

void AssignJob(Output& output, Recipe& recipe) {
  const Accumulator accumulator = InfoOf(output.formula).accumulator;
  const Element element = ElementFor(accumulator, recipe.signature);
  output.params.is_unsigned = element == Element::kInt64 && IsUnsigned(recipe.signature);
  const Job job{accumulator, element, static_cast<const FoldParams&>(output.params)};
  output.job = IndexOfDistinct(job, recipe.jobs);
}

void Tighten(WeightRules& rules, const OpInfo& op) {
  const WeightRule rule =
      op.Has(kTakesNegativeWeights) ? WeightRule::kFinite : WeightRule::kFiniteAndNotNegative;
  rules.of_numbers = std::max(rules.of_numbers, rule);
  if (!op.Has(kSkipsNan)) rules.of_nans = std::max(rules.of_nans, rule);
}

Binning BinningOf(const Op& op, bool has_range, const Signature& signature) {
  Binning binning{op.bins.value_or(std::ssize(op.edges) - 1), op.edges, op.bins && op.q.empty()};
  const bool stays_float64 = signature.subtracts && !signature.cast;
  if (has_range && !stays_float64) binning.AdmitEndsRoundedTo(ElementDType(signature));
  return binning;
}

}  // namespace

std::string ToString(const Signature& signature) {
  const auto describe = [](std::string* out, const Op& op) {
    *out += op.name;
    if (op.correction) absl::StrAppendFormat(out, "(correction=%.15g)", *op.correction);
    if (op.p) absl::StrAppendFormat(out, "(p=%.15g)", *op.p);
    if (op.edges.empty()) return;
    absl::StrAppendFormat(out, "(%d edges from %.15g to %.15g)", op.edges.size(), op.edges.front(),
                          op.edges.back());
  };
  std::string text =
      absl::StrCat(absl::StrJoin(signature.ops, ", ", describe), " of ", NameOf(signature.input));
  if (signature.cast) absl::StrAppend(&text, " as ", NameOf(*signature.cast));
  if (signature.subtracts) text += " with minus";
  if (signature.abs) text += " with abs";
  if (signature.weighted) text += signature.wide_weights ? " with wide weights" : " with weights";
  if (signature.placed) text += " with its place in a whole";
  return text;
}

absl::StatusOr<Recipe> MakeRecipe(Signature given, Purpose purpose) {
  Recipe recipe{std::move(given)};
  Signature& signature = recipe.signature;
  if (signature.ops.empty() || signature.ops.size() > kMaxOps) {
    return Invalid("a reduction takes 1 to ", kMaxOps, " ops, not ", signature.ops.size());
  }
  const bool floating = IsFloating(ElementDType(signature));
  if (!floating && (signature.subtracts || signature.weighted)) {
    return Invalid(signature.subtracts ? "minus" : "weights", " on ",
                   NameOf(ElementDType(signature)), " needs a floating dtype, such as float32");
  }
  for (Op& op : signature.ops) {
    const bool has_range = !op.range.empty();  // Resolve turns it into edges.
    TENFOLD_ASSIGN_OR_RETURN(const OpInfo* info, Resolve(op, signature));
    Tighten(recipe.weight_rules, *info);
    for (const ResultInfo& result : info->results) {
      if (result.rule == ResultRule::kNone) continue;
      Output& output = recipe.outputs.emplace_back();
      output.name = *result.name != 0 ? absl::StrCat(op.name, ".", result.name) : op.name;
      output.formula = result.formula;
      TENFOLD_ASSIGN_OR_RETURN(output.dtype, ResultDType(op, result.rule, signature));
      output.params.smallest = result.smallest;
      output.params.weighted = signature.weighted;
      output.params.skip_nan = info->Has(kSkipsNan) && floating;
      output.params.correction = op.correction.value_or(0);
      output.params.integer = !floating;
      output.op = static_cast<int>(&op - signature.ops.data());
      if (IsBinned(output.formula)) {
        output.job = IndexOfDistinct(BinningOf(op, has_range, signature), recipe.binnings);
        continue;
      }
      if (IsOrder(output.formula)) {
        TENFOLD_ASSIGN_OR_RETURN(output.interpolation, InterpolationOf(op));
        output.needs_elements = recipe.orders = true;
        recipe.keys = KeysFor(signature);
        continue;
      }
      Specialize(output, op, signature, purpose);
      AssignJob(output, recipe);
      recipe.gives_indices |= output.formula == Formula::kExtremeIndex;
    }
  }
  signature.placed &= recipe.gives_indices;
  return recipe;
}

absl::Status CheckHasState(const Recipe& recipe) {
  for (const Output& output : recipe.outputs) {
    const Op& op = recipe.signature.ops[output.op];
    if (op.bins) return Invalid(op.name, " has a partial state only for given edges, or a range");
    if (IsOrder(output.formula)) {
      return Invalid(op.name, " needs each slice whole, and has no partial state; histogram and ",
                     "approx_quantile have one");
    }
  }
  // A state has one array of counts for each list of edges.
  for (const Binning& binning : recipe.binnings) {
    if (std::ranges::count(recipe.binnings, binning.edges, &Binning::edges) == 1) continue;
    return Invalid("a state cannot have the same bins both from a range and as edges, which ",
                   "differ at their ends; give them in one way");
  }
  return absl::OkStatus();
}

int64_t Recipe::CountBytes() const {
  int64_t slots = 0;
  for (const Binning& binning : binnings) slots += binning.slots();
  return slots * static_cast<int64_t>(sizeof(int64_t));
}

absl::Status CheckCountsFit(const Recipe& recipe, int64_t result_count) {
  if (recipe.binnings.empty()) return absl::OkStatus();
  return Within("the counts", CheckShape({result_count, recipe.CountBytes() / 8}));
}

bool Rounds(const Signature& signature) {
  const DType source = signature.subtracts ? DType::kFloat64 : signature.input;
  const bool grows = signature.abs && IsSignedInteger(source) && signature.cast == source;
  return signature.cast && (grows || !HoldsExactly(*signature.cast, source));
}

DType TileDType(Element element, bool is_unsigned) {
  if (element == Element::kInt64) return is_unsigned ? DType::kUInt64 : DType::kInt64;
  return element == Element::kFloat32 ? DType::kFloat32 : DType::kFloat64;
}

}  // namespace tenfold
