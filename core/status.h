#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define TENFOLD_RETURN_IF_ERROR(expression)                                 \
  do {                                                                      \
    if (absl::Status tenfold_status = (expression); !tenfold_status.ok()) { \
      return tenfold_status;                                                \
    }                                                                       \
  } while (false)

#define TENFOLD_JOIN_TOKENS(a, b) a##b
#define TENFOLD_JOIN(a, b) TENFOLD_JOIN_TOKENS(a, b)
#define TENFOLD_ASSIGN_THROUGH(holder, target, expression) \
  auto holder = (expression);                              \
  if (!holder.ok()) return std::move(holder).status();     \
  target = *std::move(holder)
#define TENFOLD_ASSIGN_OR_RETURN(target, expression) \
  TENFOLD_ASSIGN_THROUGH(TENFOLD_JOIN(tenfold_result_, __LINE__), target, expression)

namespace tenfold {

template <class... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The same status, with "`context`: " before its message.
absl::Status Within(std::string_view context, const absl::Status& status);

// Outside text with control characters and invalid UTF-8 escaped: safe for a terminal or a log.
std::string Printable(std::string_view text);

// Refuses a name that the wire cannot carry.
absl::Status CheckUtf8(std::string_view name);

// Printable(text) in quotes, cut short so that an error message stays small.
std::string Quote(std::string_view text);

}  // namespace tenfold
