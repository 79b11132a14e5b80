#include "tenfold/server/engine/state_format.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "tenfold/core/status.h"
#include "tenfold/kernels/cpu/reduce.h"
#include "tenfold/kernels/plan/op_table.h"

namespace tenfold::server {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> kMagic = {'T', 'E', 'N', 'F', 'O', 'L', 'D', 'S'};

enum Flags : int64_t {
  kAbs = 1,
  kSubtracts = 2,
  kWeighted = 4,
  kWideWeights = 8,
  kPlaced = 16,
  kAllFlags = 31
};

struct Preamble {
  std::array<char, 8> magic;
  int64_t version, input, cast, flags, ops, rank;
};

struct StoredOp {
  std::array<char, 16> name;
  double correction, p;  // NaN where the op has none.
};

template <class T>
void Append(const T& value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

class Cursor {
 public:
  Cursor(StateReader read, int64_t size) : read_(read), size_(size) {}

  int64_t offset() const { return offset_; }

  template <class T>
  absl::Status Take(T* values, int64_t count = 1) {
    const auto bytes = std::as_writable_bytes(std::span(values, count));
    if (std::ssize(bytes) > size_ - offset_) return Invalid("its header is cut short");
    return count == 0 ? absl::OkStatus()
                      : read_(std::exchange(offset_, offset_ + std::ssize(bytes)), bytes);
  }

 private:
  StateReader read_;
  const int64_t size_;
  int64_t offset_ = 0;
};

// What follows an op that has bins; and then its edges and its q.
struct StoredLists {
  int64_t edges, q, q_axis;
};

absl::Status TakeLists(Cursor& cursor, Op& op) {
  StoredLists lists{};
  TENFOLD_RETURN_IF_ERROR(cursor.Take(&lists));
  if (lists.edges < 0 || lists.edges > kMaxBins + 1 ||
      static_cast<size_t>(lists.q) > kMaxQuantiles) {
    return Invalid("its header is damaged: ", lists.edges, " edges, ", lists.q, " values of q");
  }
  op.edges.resize(lists.edges);
  op.q.resize(lists.q);
  op.q_axis = lists.q_axis != 0;
  TENFOLD_RETURN_IF_ERROR(cursor.Take(op.edges.data(), lists.edges));
  return cursor.Take(op.q.data(), lists.q);
}

absl::StatusOr<Signature> TakeSignature(const Preamble& preamble, Cursor& cursor) {
  Signature signature{.abs = (preamble.flags & kAbs) != 0,
                      .subtracts = (preamble.flags & kSubtracts) != 0,
                      .weighted = (preamble.flags & kWeighted) != 0,
                      .wide_weights = (preamble.flags & kWideWeights) != 0,
                      .placed = (preamble.flags & kPlaced) != 0};
  TENFOLD_ASSIGN_OR_RETURN(signature.input, DTypeFromNumber(preamble.input));
  if (preamble.cast != 0) {
    TENFOLD_ASSIGN_OR_RETURN(signature.cast, DTypeFromNumber(preamble.cast));
  }
  const auto unless_nan = [](double x) { return std::isnan(x) ? std::nullopt : std::optional(x); };
  for (int64_t i = 0; i < preamble.ops; ++i) {
    StoredOp op{};
    TENFOLD_RETURN_IF_ERROR(cursor.Take(&op));
    signature.ops.push_back({std::string(op.name.data(), strnlen(op.name.data(), op.name.size())),
                             unless_nan(op.correction), unless_nan(op.p)});
    if (const OpInfo* info = FindOp(signature.ops.back().name); info && info->Has(kTakesBins)) {
      TENFOLD_RETURN_IF_ERROR(TakeLists(cursor, signature.ops.back()));
    }
  }
  return signature;
}

}  // namespace

std::string EncodeStateHeader(const Signature& signature, const Dims& result_shape) {
  const auto flag = [](bool set, Flags bit) { return set ? int64_t{bit} : 0; };
  std::string out;
  Append(Preamble{kMagic, kStateVersion, static_cast<int64_t>(signature.input),
                  signature.cast ? static_cast<int64_t>(*signature.cast) : 0,
                  flag(signature.abs, kAbs) | flag(signature.subtracts, kSubtracts) |
                      flag(signature.weighted, kWeighted) |
                      flag(signature.wide_weights, kWideWeights) | flag(signature.placed, kPlaced),
                  std::ssize(signature.ops), std::ssize(result_shape)},
         out);
  for (const Op& op : signature.ops) {
    StoredOp stored{{}, op.correction.value_or(NAN), op.p.value_or(NAN)};
    op.name.copy(stored.name.data(), stored.name.size());
    Append(stored, out);
    if (op.edges.empty()) continue;
    Append(StoredLists{std::ssize(op.edges), std::ssize(op.q), op.q_axis ? 1 : 0}, out);
    for (const double edge : op.edges) Append(edge, out);
    for (const double q : op.q) Append(q, out);
  }
  for (const int64_t size : result_shape) Append(size, out);
  return out;
}

int64_t ExportedBytes(const Recipe& recipe, int64_t result_count) {
  return result_count * (cpu::StateBytes(recipe) + recipe.CountBytes());
}

absl::StatusOr<DecodedState> DecodeState(StateReader read, int64_t size) {
  Cursor cursor(read, size);
  Preamble preamble{};
  if (size >= static_cast<int64_t>(sizeof(preamble)))
    TENFOLD_RETURN_IF_ERROR(cursor.Take(&preamble));
  if (preamble.magic != kMagic) {
    return Invalid("it is not a partial state");
  }
  if (preamble.version != kStateVersion) {
    return Invalid("it has version ", preamble.version, ", and this server reads ", kStateVersion);
  }
  if ((preamble.flags & ~kAllFlags) != 0 || preamble.ops > static_cast<int64_t>(kMaxOps) ||
      preamble.rank < 0 || preamble.rank > kMaxRank) {
    return Invalid("its header is damaged: flags ", preamble.flags, ", ", preamble.ops,
                   " ops, rank ", preamble.rank);
  }
  DecodedState state{.result_shape = Dims(preamble.rank)};
  TENFOLD_ASSIGN_OR_RETURN(Signature signature, TakeSignature(preamble, cursor));
  TENFOLD_ASSIGN_OR_RETURN(state.recipe, MakeRecipe(std::move(signature), Purpose::kStates));
  TENFOLD_RETURN_IF_ERROR(CheckHasState(state.recipe));
  TENFOLD_RETURN_IF_ERROR(cursor.Take(state.result_shape.data(), preamble.rank));
  TENFOLD_RETURN_IF_ERROR(CheckShape(state.result_shape));
  TENFOLD_RETURN_IF_ERROR(CheckCountsFit(state.recipe, ElementCount(state.result_shape)));
  const int64_t expected = ExportedBytes(state.recipe, ElementCount(state.result_shape));
  state.header_bytes = cursor.offset();
  if (const int64_t rest = size - state.header_bytes; rest != expected) {
    return Invalid("it has ", rest, " bytes after its header, where ", expected, " belong");
  }
  return state;
}

}  // namespace tenfold::server
