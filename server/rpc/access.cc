#include "tenfold/server/rpc/access.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "grpcpp/grpcpp.h"
#include "tenfold/core/file.h"

namespace tenfold::server {
namespace {

bool IsLoopback(const std::string& host) {
  in_addr ip{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &ip) == 1 && ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET);
}

// Older ones can be crashed or flooded before any token is checked.
bool GrpcIsPatched() {
  const std::vector<std::string> parts = absl::StrSplit(grpc::Version(), '.');
  std::pair<int, int> version;
  return parts.size() > 1 && absl::SimpleAtoi(parts[0], &version.first) &&
         absl::SimpleAtoi(parts[1], &version.second) && version >= std::pair(1, 60);
}

absl::StatusOr<std::string> ReadPem(const char* flag, const std::string& path, const char* label) {
  absl::StatusOr<std::string> text = ReadSmallFile(path);
  if (text.ok() && !absl::StrContains(*text, absl::StrCat(label, "-----"))) {
    text = Invalid("it holds no ", label, " in PEM form");
  }
  if (!text.ok()) return Within(absl::StrCat(flag, " ", Quote(path)), text.status());
  return text;
}

}  // namespace

absl::StatusOr<std::string> AllowedHost(const std::string& address, const ServerOptions& options) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > 65535) {
    return Invalid(Quote(address), " is not HOST:PORT");
  }
  std::string host = address.substr(0, colon);
  if (IsLoopback(host) || options.trusted_network) return host;
  if (options.tls_cert.empty() || options.tokens_file.empty()) {
    return Invalid(Quote(address), " is not on loopback, which needs --tls-cert, --tls-key and ",
                   "--tokens-file, or --trusted-network");
  }
  if (GrpcIsPatched()) return host;
  return Invalid(Quote(address), " is not on loopback, which needs gRPC 1.60 or later, not ",
                 grpc::Version(), "; or --trusted-network");
}

absl::Status CheckSocketIsFree(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.copy(address.sun_path, sizeof(address.sun_path) - 1) < path.size()) {
    return Invalid("the socket path ", Quote(path), " is too long");
  }
  if (path.contains(',')) {
    return Invalid("the socket path ", Quote(path), " has a comma, at which gRPC's clients cut it");
  }
  const int probe = socket(AF_UNIX, SOCK_STREAM, 0);
  const bool taken = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return taken ? absl::UnavailableError(absl::StrCat(Quote(path), " is in use")) : absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ReadCredentials(
    const ServerOptions& options) {
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return Invalid("--tls-cert and --tls-key go together");
  }
  if (options.tls_cert.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls;
  auto& pair = tls.pem_key_cert_pairs.emplace_back();
  TENFOLD_ASSIGN_OR_RETURN(pair.cert_chain, ReadPem("--tls-cert", options.tls_cert, "CERTIFICATE"));
  TENFOLD_ASSIGN_OR_RETURN(pair.private_key, ReadPem("--tls-key", options.tls_key, "PRIVATE KEY"));
  if (absl::StrContains(pair.private_key, "ENCRYPTED"))
    return Invalid("--tls-key has a passphrase");
  return grpc::SslServerCredentials(tls);
}

absl::StatusOr<std::vector<Grant>> ReadGrants(const ServerOptions& options) {
  if (options.tokens_file.empty()) return std::vector<Grant>();
  const absl::StatusOr<std::string> text = ReadSmallFile(options.tokens_file);
  absl::StatusOr<std::vector<Grant>> grants = text.ok() ? ParseTokens(*text) : text.status();
  if (grants.ok()) return grants;
  return Within(absl::StrCat("--tokens-file ", Quote(options.tokens_file)), grants.status());
}

}  // namespace tenfold::server
