#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "tenfold/server/store/tenants.h"
#include "tenfold/v1/tensor_service.grpc.pb.h"

namespace tenfold::server {

using ServiceBase = v1::TensorService::WithAsyncMethod_Hold<v1::TensorService::Service>;

// Serves every Hold stream from one thread, since each lasts as long as its client.
class Holds {
 public:
  // Make it once the server has started.
  Holds(ServiceBase& service, std::unique_ptr<grpc::ServerCompletionQueue> queue, Tenants& tenants);
  // Only after the server's Shutdown.
  ~Holds();

  // Ends the streams, for which Shutdown would otherwise wait.
  void EndAll();

 private:
  struct Stream;

  void Serve();
  void AwaitNext();
  void Begin(Stream& stream);
  void Beat(Stream& stream);

  ServiceBase& service_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  Tenants& tenants_;
  std::mutex mutex_;
  bool ending_ = false;
  std::list<Stream> streams_;
  std::thread thread_;
};

}  // namespace tenfold::server
