#include "measure.h"

#include "../interrupt.h"
#include "tenfold/core/status.h"

namespace tenfold::cli {
namespace {

constexpr int64_t kBins = 16;

// The numbers that a reduction over all of a tensor's pieces gives.
class Totals {
 public:
  Totals(const Client& client, const Pieces& pieces, std::vector<Op> ops, bool abs = false)
      : client_(client),
        alone_(pieces.count == 1),
        reduction_{.ops = std::move(ops), .dtype = DType::kFloat64, .abs = abs} {}

  // Makes it the latest piece, whose own numbers it returns.
  absl::StatusOr<std::vector<double>> Try(const Tensor& piece, const Operands& operands = {}) {
    if (alone_) {
      TENFOLD_ASSIGN_OR_RETURN(const auto results,
                               piece.Fetch(reduction_, operands, Interruptible()));
      return numbers_ = NumbersOf(results);
    }
    TENFOLD_ASSIGN_OR_RETURN(latest_, piece.State(reduction_, operands, Interruptible()));
    return Finish({*latest_});
  }
  void Keep() {
    if (latest_) states_.push_back(*std::move(latest_));
    latest_.reset();
  }
  absl::StatusOr<std::vector<double>> OfAllKept() const {
    return alone_ ? numbers_ : Finish(states_);
  }

 private:
  static std::vector<double> NumbersOf(const std::vector<HostTensor>& results) {
    std::vector<double> numbers;
    for (const HostTensor& result : results) {
      for (const double number : result.As<double>()) numbers.push_back(number);
    }
    return numbers;
  }

  absl::StatusOr<std::vector<double>> Finish(const std::vector<Tensor>& states) const {
    Batch batch;
    batch.Finish({states.begin(), states.end()});
    TENFOLD_ASSIGN_OR_RETURN(const auto steps, client_.Run(batch, Interruptible()));
    return NumbersOf(steps[0].fetched);
  }

  const Client& client_;
  const bool alone_;
  const Reduction reduction_;
  std::vector<double> numbers_;
  std::optional<Tensor> latest_;
  std::vector<Tensor> states_;
};

enum Kind : char { kFinite, kNan, kAboveAll, kBelowAll };

// One Kind per element. Only a tensor that is not all finite takes this detour.
absl::StatusOr<std::string> KindsOf(const Tensor& tensor) {
  std::string kinds;
  kinds.reserve(tensor.layout().count());
  const auto classify = [&](std::string_view chunk) {
    for (const double x : HostTensor{{tensor.dtype(), {}}, std::string(chunk)}.As<double>()) {
      kinds.push_back(std::isfinite(x) ? kFinite
                      : std::isnan(x)  ? kNan
                      : x > 0          ? kAboveAll
                                       : kBelowAll);
    }
    return absl::OkStatus();
  };
  TENFOLD_RETURN_IF_ERROR(tensor.DownloadTo(classify, Interruptible()));
  return kinds;
}

absl::StatusOr<Tensor> WhereFinite(const Client& client, const Tensor& like, std::string kinds) {
  for (char& kind : kinds) kind = kind == kFinite ? 1 : 0;
  return client.Upload(HostTensor{{DType::kBool, like.shape()}, std::move(kinds)},
                       {.device = like.device()}, Interruptible());
}

}  // namespace

absl::Status Measure(const Client& client, const Pieces& tensor, Description& d) {
  const int64_t count = ElementCount(d.type.shape);
  d.norm = 0;
  if (count == 0) return absl::OkStatus();
  Totals totals(client, tensor, {{"aminmax"}, {"std_mean"}, {"norm"}, {"count_nonzero"}});
  for (int64_t i = 0; i < tensor.count; ++i) {
    TENFOLD_ASSIGN_OR_RETURN(const Tensor piece, tensor.get(i));
    TENFOLD_ASSIGN_OR_RETURN(const std::vector<double> own, totals.Try(piece));
    if (!std::isfinite(own[0]) || !std::isfinite(own[1])) {
      TENFOLD_ASSIGN_OR_RETURN(std::string kinds, KindsOf(piece));
      d.nans += std::ranges::count(kinds, kNan);
      d.infs += std::ranges::count_if(kinds, [](char kind) { return kind >= kAboveAll; });
      TENFOLD_ASSIGN_OR_RETURN(const Tensor finite, WhereFinite(client, piece, std::move(kinds)));
      TENFOLD_RETURN_IF_ERROR(totals.Try(piece, {.where = finite}).status());
    }
    totals.Keep();
  }
  TENFOLD_ASSIGN_OR_RETURN(const std::vector<double> all, totals.OfAllKept());
  std::tie(d.min, d.max, d.std, d.mean, d.norm) = std::tie(all[0], all[1], all[2], all[3], all[4]);
  d.zeros = count - d.nans - d.infs - static_cast<int64_t>(all[5]);
  return absl::OkStatus();
}

absl::Status AddHistogram(const Client& client, const Pieces& tensor, Description& d) {
  if (std::isnan(d.min)) return absl::OkStatus();
  Totals totals(client, tensor, {{.name = "histogram", .bins = kBins, .range = {d.min, d.max}}});
  for (int64_t i = 0; i < tensor.count; ++i) {
    TENFOLD_ASSIGN_OR_RETURN(const Tensor piece, tensor.get(i));
    TENFOLD_RETURN_IF_ERROR(totals.Try(piece).status());
    totals.Keep();
  }
  TENFOLD_ASSIGN_OR_RETURN(const std::vector<double> all, totals.OfAllKept());
  d.histogram.assign(all.begin(), all.begin() + kBins);
  return absl::OkStatus();
}

absl::StatusOr<Difference> Compare(const Client& client, const Pieces& tensor,
                                   const Pieces& other) {
  Difference difference;
  Totals errors(client, tensor, {{"amax"}, {"rms"}}, /*abs=*/true);
  Totals sizes(client, tensor, {{"rms"}});
  for (int64_t i = 0; i < tensor.count; ++i) {
    TENFOLD_ASSIGN_OR_RETURN(const Tensor ours, tensor.get(i));
    TENFOLD_ASSIGN_OR_RETURN(const Tensor theirs, other.get(i));
    if (ours.layout().count() == 0) return difference;
    TENFOLD_ASSIGN_OR_RETURN(const std::vector<double> own, errors.Try(ours, {.minus = theirs}));
    std::optional<Tensor> finite;
    if (!std::isfinite(own[0])) {
      TENFOLD_ASSIGN_OR_RETURN(std::string kinds, KindsOf(ours));
      TENFOLD_ASSIGN_OR_RETURN(const std::string their_kinds, KindsOf(theirs));
      for (size_t k = 0; k < kinds.size(); ++k) {
        difference.mismatches += kinds[k] != their_kinds[k] ? 1 : 0;
        kinds[k] = std::max(kinds[k], their_kinds[k]);
      }
      TENFOLD_ASSIGN_OR_RETURN(finite, WhereFinite(client, ours, std::move(kinds)));
      TENFOLD_RETURN_IF_ERROR(errors.Try(ours, {.where = finite, .minus = theirs}).status());
    }
    TENFOLD_RETURN_IF_ERROR(sizes.Try(theirs, {.where = finite}).status());
    errors.Keep();
    sizes.Keep();
  }
  TENFOLD_ASSIGN_OR_RETURN(const std::vector<double> error, errors.OfAllKept());
  TENFOLD_ASSIGN_OR_RETURN(const std::vector<double> size, sizes.OfAllKept());
  difference.largest = error[0];
  difference.rms = error[1];
  difference.relative = error[1] == 0 ? 0 : error[1] / size[0];
  return difference;
}

}  // namespace tenfold::cli
