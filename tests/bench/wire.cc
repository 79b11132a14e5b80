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
double Typical(int runs, Work work) {
  std::vector<double> times(runs);
  for (double& time : times) time = Time(work);
  return Median(times);
}

// They take turns, since where the threads happen to run changes the time of either by half.
template <class Empty, class Sum>
void PrintLatencies(int runs, std::chrono::seconds pause, Empty empty, Sum sum) {
  std::vector<double> empty_times;
  std::vector<double> sum_times;
  for (int i = 0; i < runs; ++i) {
    std::this_thread::sleep_for(pause);
    empty_times.push_back(Time(empty));
    std::this_thread::sleep_for(pause);
    sum_times.push_back(Time(sum));
  }
  absl::PrintF("C++, after %d s idle: an empty call %.0f us, row sum %.0f us\n", pause.count(),
               1e6 * Median(empty_times), 1e6 * Median(sum_times));
}

void MeasureCalls(const Client& client, const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto stub = v1::TensorService::NewStub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  const auto empty = [&] {
    grpc::ClientContext context;
    v1::ListResponse reply;
    if (!stub->List(&context, {}, &reply).ok()) throw std::runtime_error("List failed");
  };
  const Tensor small = client.Zeros({DType::kFloat32, {64, 64}}).value();
  const Reduction sum{{{"sum"}}, {1}};
  const auto fetch = [&] { small.Fetch(sum).value(); };
  PrintLatencies(5000, std::chrono::seconds(0), empty, fetch);
  PrintLatencies(5, std::chrono::seconds(2), empty, fetch);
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
