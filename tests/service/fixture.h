#pragma once

#include <numeric>
#include <thread>

#include "tenfold/client.h"
#include "tenfold/server/rpc/server.h"
#include "tests/support/expect.h"

namespace tenfold::test {

using absl::StatusCode;
using testing::ElementsAre;

// A real server on loopback, and a client of it.
class ServiceTest : public testing::Test {
 protected:
  ServiceTest() : ServiceTest(Start()) {}
  explicit ServiceTest(std::unique_ptr<server::Server> server) : server_(std::move(server)) {}

  static std::unique_ptr<server::Server> Start(const std::string& address = "127.0.0.1:0") {
    return Must(server::Server::Start(
        {.listen = address, .metrics_listen = "off", .memory_limit = int64_t{6} << 30}));
  }

  // 0, 1, 2, ... as float32.
  Tensor Iota(const Dims& shape, const UploadOptions& upload = {}) const {
    std::vector<float> values(ElementCount(shape));
    std::iota(values.begin(), values.end(), 0.0F);
    return Must(client_.Upload(HostTensor::Of(shape, values), upload));
  }

  static std::vector<double> Values(const absl::StatusOr<Tensor>& tensor) {
    return Must(Must(tensor).Download()).As<double>();
  }

  // Asks through another client, so that no release rides along. Waits up to 10 s.
  bool HoldsSoon(int64_t handles, bool memory_is_free = false) const {
    const Client observer(server_->address());
    for (int i = 0; i < 1000; ++i, std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
      const ServerInfo info = Must(observer.Info());
      if (info.handles == handles && (!memory_is_free || info.memory_used == 0)) return true;
    }
    return false;
  }

  std::unique_ptr<server::Server> server_;
  Client client_{server_->address()};
};

}  // namespace tenfold::test
