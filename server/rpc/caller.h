#pragma once

#include "absl/strings/numbers.h"
#include "grpcpp/server_context.h"
#include "tenfold/proto/wire/convert.h"
#include "tenfold/server/store/tenants.h"

namespace tenfold::server {

// Who makes a call, by its metadata.
struct Caller {
  Tenant* tenant;
  std::string session;
  uint64_t call;
};

inline std::string_view Header(const grpc::ServerContext& context, const char* key) {
  const auto found = context.client_metadata().find(key);
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

inline absl::StatusOr<Caller> Identify(const grpc::ServerContext& context, Tenants& tenants) {
  Caller caller{};
  TENFOLD_ASSIGN_OR_RETURN(caller.tenant, tenants.Authenticate(Header(context, "authorization")));
  const std::string_view header = Header(context, wire::kSessionHeader);
  if (header.empty()) return caller;
  const size_t slash = header.find('/');
  caller.session = header.substr(0, slash);
  if (caller.session.empty() || caller.session.size() > 64 ||
      (slash != header.npos &&
       !absl::SimpleAtoi(std::string(header.substr(slash + 1)), &caller.call))) {
    return Invalid(wire::kSessionHeader, " is ID or ID/NUMBER with an ID of up to 64 bytes, not ",
                   Quote(header));
  }
  return caller;
}

}  // namespace tenfold::server
