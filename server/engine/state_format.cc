#include "tenfold/server/engine/state_format.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "tenfold/core/status.h"
#include "tenfold/kernels/cpu/reduce.h"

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

template <class T>
absl::Status Take(std::span<const std::byte>& bytes, T& value) {
  if (bytes.size() < sizeof(value)) return Invalid("its header is cut short");
  std::memcpy(&value, bytes.data(), sizeof(value));
  bytes = bytes.subspan(sizeof(value));
  return absl::OkStatus();
}

absl::StatusOr<Signature> TakeSignature(const Preamble& preamble,
                                        std::span<const std::byte>& bytes) {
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
    TENFOLD_RETURN_IF_ERROR(Take(bytes, op));
    signature.ops.push_back({std::string(op.name.data(), strnlen(op.name.data(), op.name.size())),
                             unless_nan(op.correction), unless_nan(op.p)});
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
  }
  for (const int64_t size : result_shape) Append(size, out);
  return out;
}

absl::StatusOr<DecodedState> DecodeState(std::span<const std::byte> start, int64_t size) {
  static_assert(kLongestStateHeader ==
                sizeof(Preamble) + kMaxOps * sizeof(StoredOp) + kMaxRank * sizeof(int64_t));
  std::span<const std::byte> bytes = start;
  Preamble preamble{};
  if (!Take(bytes, preamble).ok() || preamble.magic != kMagic) {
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
  TENFOLD_ASSIGN_OR_RETURN(Signature signature, TakeSignature(preamble, bytes));
  TENFOLD_ASSIGN_OR_RETURN(state.recipe, MakeRecipe(std::move(signature), Purpose::kStates));
  TENFOLD_RETURN_IF_ERROR(CheckHasState(state.recipe));
  for (int64_t& dim : state.result_shape) TENFOLD_RETURN_IF_ERROR(Take(bytes, dim));
  TENFOLD_RETURN_IF_ERROR(CheckShape(state.result_shape));
  const int64_t expected = ElementCount(state.result_shape) * cpu::StateBytes(state.recipe);
  state.header_bytes = bytes.data() - start.data();
  if (const int64_t rest = size - state.header_bytes; rest != expected) {
    return Invalid("it has ", rest, " bytes after its header, where ", expected, " belong");
  }
  return state;
}

}  // namespace tenfold::server
