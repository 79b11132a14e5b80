#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "tenfold/server/store/store.h"

namespace tenfold::server {

// One line of a tokens file.
struct Grant {
  std::string tenant;
  std::string token;
  int64_t memory_limit = Account::kUnlimited;
};

// Lines of `TENANT TOKEN [MEMORY-LIMIT]`. Errors name a line, and never show what stands in it.
absl::StatusOr<std::vector<Grant>> ParseTokens(std::string_view text);

struct Tenant {
  Tenant(std::string name, int64_t memory_limit, const std::string& run)
      : name(std::move(name)), account(memory_limit), store(run) {}

  const std::string name;
  Account account;
  Store store;
};

// Fixed once made, and so thread-safe. With no grants, every caller is the tenant "default".
class Tenants {
 public:
  explicit Tenants(const std::vector<Grant>& grants);

  bool need_tokens() const { return !tokens_.empty(); }
  // `authorization` is "Bearer TOKEN". UNAUTHENTICATED if that is nobody's.
  absl::StatusOr<Tenant*> Authenticate(std::string_view authorization);

  std::deque<Tenant>& all() { return tenants_; }
  const std::deque<Tenant>& all() const { return tenants_; }

 private:
  std::deque<Tenant> tenants_;
  std::vector<std::pair<std::string, Tenant*>> tokens_;
};

}  // namespace tenfold::server
