#pragma once

#include <span>
#include <string>

#include "absl/functional/function_ref.h"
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

// Of the exported states that follow the header.
int64_t ExportedBytes(const Recipe& recipe, int64_t result_count);

// `read` fills a span from an offset within the state's `size` bytes. Trusts nothing in them.
using StateReader = absl::FunctionRef<absl::Status(int64_t offset, std::span<std::byte>)>;
absl::StatusOr<DecodedState> DecodeState(StateReader read, int64_t size);

}  // namespace tenfold::server
