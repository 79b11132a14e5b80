#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "tenfold/kernels/plan/recipe.h"

// A partial state as users store it. docs/states.md gives the layout; any change to it, or to an
// accumulator's State, needs a new version and a migration.
namespace tenfold::server {

inline constexpr int64_t kStateVersion = 1;

// The bytes that come before the exported states.
std::string EncodeStateHeader(const Signature& signature, const Dims& result_shape);

struct DecodedState {
  Recipe recipe;
  Dims result_shape;
  int64_t header_bytes;
};

inline constexpr int64_t kLongestStateHeader = 56 + 32 * kMaxOps + 8 * int64_t{kMaxRank};

// `start` is that many of a state's `size` bytes, or all of them. Trusts nothing in it.
absl::StatusOr<DecodedState> DecodeState(std::span<const std::byte> start, int64_t size);

}  // namespace tenfold::server
