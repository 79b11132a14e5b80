#include "tenfold/server/store/tenants.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tenfold/core/byte_size.h"

namespace tenfold::server {
namespace {

// In a time that does not tell how much of a guess was right.
bool IsSecret(std::string_view guess, std::string_view secret) {
  unsigned difference = guess.size() == secret.size() ? 0 : 1;
  for (size_t i = 0; i < guess.size(); ++i) {
    difference |= static_cast<unsigned char>(guess[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

absl::StatusOr<Grant> ParseLine(const std::vector<std::string>& words,
                                const std::vector<Grant>& earlier) {
  if (words.size() < 2 || words.size() > 3) return Invalid("expected TENANT TOKEN [MEMORY-LIMIT]");
  Grant grant{words[0], words[1]};
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_.-", c);
  };
  if (grant.tenant.size() > 64 || !std::ranges::all_of(grant.tenant, is_plain)) {
    return Invalid("a tenant's name is up to 64 letters, digits, '_', '.' and '-'");
  }
  if (!std::ranges::all_of(grant.token, absl::ascii_isgraph) ||
      absl::StrContains("\"'", grant.token[0])) {
    return Invalid("a token is printable ASCII, without quotes");
  }
  if (words.size() == 3) {
    const absl::StatusOr<int64_t> limit = ParseByteSize(words[2]);
    if (!limit.ok()) return Invalid("the third word is not a size such as 8GiB");
    grant.memory_limit = *limit;
  }
  for (const Grant& other : earlier) {
    if (other.token == grant.token) return Invalid("an earlier line has the same token");
    if (other.tenant == grant.tenant && other.memory_limit != grant.memory_limit) {
      return Invalid("an earlier line gives this tenant another memory limit");
    }
  }
  return grant;
}

}  // namespace

absl::StatusOr<std::vector<Grant>> ParseTokens(std::string_view given) {
  absl::string_view text(given.data(), given.size());
  if (absl::StrContains(text, '\0'))
    return Invalid("it is not UTF-8 text; was it saved as UTF-16?");
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  std::vector<Grant> grants;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    const auto is_comment = [](const std::string& word) { return word[0] == '#'; };
    words.erase(std::ranges::find_if(words, is_comment), words.end());
    if (words.empty()) continue;
    const absl::StatusOr<Grant> grant = ParseLine(words, grants);
    if (!grant.ok()) return Within(absl::StrCat("line ", number), grant.status());
    grants.push_back(*grant);
  }
  if (grants.empty()) return Invalid("it has no tokens");
  return grants;
}

Tenants::Tenants(const std::vector<Grant>& grants) {
  const std::string run = Store::NewRun();
  if (grants.empty()) tenants_.emplace_back("default", Account::kUnlimited, run);
  for (const Grant& grant : grants) {
    const auto found = std::ranges::find_if(
        tenants_, [&](const Tenant& tenant) { return tenant.name == grant.tenant; });
    tokens_.emplace_back(grant.token,
                         found != tenants_.end()
                             ? &*found
                             : &tenants_.emplace_back(grant.tenant, grant.memory_limit, run));
  }
}

absl::StatusOr<Tenant*> Tenants::Authenticate(std::string_view authorization) {
  if (!need_tokens()) return &tenants_.front();
  constexpr char kScheme[] = "Bearer ";
  if (!absl::StartsWithIgnoreCase({authorization.data(), authorization.size()}, kScheme)) {
    return absl::UnauthenticatedError("this server needs a bearer token");
  }
  Tenant* found = nullptr;
  for (const auto& [token, tenant] : tokens_) {
    if (IsSecret(authorization.substr(sizeof(kScheme) - 1), token)) found = tenant;
  }
  if (found == nullptr) return absl::UnauthenticatedError("this server does not know the token");
  return found;
}

}  // namespace tenfold::server
