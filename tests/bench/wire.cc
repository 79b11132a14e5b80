#include "tests/bench/wire.h"

#include <thread>

#include "absl/strings/str_format.h"
#include "grpcpp/create_channel.h"
#include "tenfold/client.h"
#include "tenfold/v1/tensor_service.grpc.pb.h"
#include "tests/bench/timing.h"

namespace tenfold::bench {
namespace {

template <class Work>
double Typical(int runs, Work work, std::chrono::seconds pause = {}) {
  std::vector<double> times(runs);
  for (double& time : times) {
    if (pause.count() > 0) std::this_thread::sleep_for(pause);
    time = Time(work);
  }
  return Median(times);
}

template <class Work>
void PrintLatency(const char* name, Work work) {
  const double busy = Typical(2000, work);
  absl::PrintF("C++, %s: %.0f us, after 2 s idle %.0f us\n", name, 1e6 * busy,
               1e6 * Typical(5, work, std::chrono::seconds(2)));
}

void MeasureCalls(const Client& client, const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto stub = v1::TensorService::NewStub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  PrintLatency("an empty call", [&] {
    grpc::ClientContext context;
    v1::ListResponse reply;
    if (!stub->List(&context, {}, &reply).ok()) throw std::runtime_error("List failed");
  });
  const Tensor small = client.Zeros({DType::kFloat32, {64, 64}}).value();
  const Reduction sum{{{"sum"}}, {1}};
  PrintLatency("row sum", [&] { small.Fetch(sum).value(); });
  Batch batch;
  for (int i = 0; i < 1000; ++i) batch.Fetch(small, sum);
  absl::PrintF("C++, row sum in a batch of 1000: %.1f us each\n",
               1e3 * Typical(15, [&] { client.Run(batch).value(); }));
}

void MeasureTransfers(const Client& client) {
  HostTensor large = HostTensor::Of({1 << 26}, std::vector<float>(1 << 26, 1));
  const Tensor resident = client.Upload(large).value();
  const auto rate = [&](auto work) {
    return 1e-9 * static_cast<double>(large.bytes.size()) / Typical(5, work);
  };
  const auto overwrite = [&] {
    size_t at = 0;
    const absl::Status status = resident.DownloadTo([&](std::string_view chunk) {
      at += chunk.copy(large.bytes.data() + at, chunk.size());
      return absl::OkStatus();
    });
    if (!status.ok()) throw std::runtime_error(status.ToString());
  };
  absl::PrintF("C++, GB/s: upload %.1f, download %.1f, over existing memory %.1f, load %.1f\n",
               rate([&] { client.Upload(large).value(); }),
               rate([&] { resident.Download().value(); }), rate(overwrite),
               rate([&] { client.Load("large.npy").value(); }));
}

}  // namespace

void MeasureWire(const std::string& address) {
  const Client client(address);
  MeasureCalls(client, address);
  MeasureTransfers(client);
}

}  // namespace tenfold::bench
