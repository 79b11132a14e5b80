#pragma once

#include <memory>
#include <string>
#include <vector>

#include "grpcpp/security/server_credentials.h"
#include "tenfold/server/rpc/options.h"
#include "tenfold/server/store/tenants.h"

// Who can reach the server.
namespace tenfold::server {

// The HOST of a HOST:PORT on which it is safe to listen with these options.
absl::StatusOr<std::string> AllowedHost(const std::string& address, const ServerOptions& options);

// gRPC would silently take the path from a server that is still using it.
absl::Status CheckSocketIsFree(const std::string& path);

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ReadCredentials(
    const ServerOptions& options);
absl::StatusOr<std::vector<Grant>> ReadGrants(const ServerOptions& options);

}  // namespace tenfold::server
