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
  const std::byte* states;
};

// Trusts nothing in `bytes`.
absl::StatusOr<DecodedState> DecodeState(std::span<const std::byte> bytes);

}  // namespace tenfold::server
