// Per-channel statistics of a batch of images, and the gradient of their variance.
// Usage: tenfold-demo [PATH-OF-tenfold-server]

#include <tenfold/client.h>
#include <tenfold/core/status.h>
#include <tenfold/local_server.h>

#include <cstdio>
#include <random>

#include "absl/time/clock.h"

namespace {

constexpr int64_t kImages = 64, kChannels = 3, kSide = 224;

// Noise whose mean is its channel's number, and whose deviation is that plus one.
tenfold::HostTensor MakeImages() {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> pixels(kImages * kChannels * kSide * kSide);
  for (size_t i = 0; i < pixels.size(); ++i) {
    const auto channel = static_cast<float>(i / (kSide * kSide) % kChannels);
    pixels[i] = channel + (channel + 1) * normal(random);
  }
  return tenfold::HostTensor::Of({kImages, kChannels, kSide, kSide}, pixels);
}

absl::Status Run(const std::string& server_program) {
  TENFOLD_ASSIGN_OR_RETURN(const auto server, tenfold::LocalServer::Start(server_program));
  const tenfold::Client client(server->address());
  TENFOLD_ASSIGN_OR_RETURN(const tenfold::Tensor images, client.Upload(MakeImages()));
  std::printf("Uploaded %s.\n\n", ToString(images.type()).c_str());

  const absl::Time start = absl::Now();
  TENFOLD_ASSIGN_OR_RETURN(
      const auto statistics,
      images.Fetch({.ops = {{"mean"}, {"std"}, {"amin"}, {"amax"}}, .dims = {0, 2, 3}}));
  const absl::Duration took = absl::Now() - start;
  std::printf("channel     mean      std      min      max\n");
  for (int channel = 0; channel < kChannels; ++channel) {
    std::printf("%7d", channel);
    for (const tenfold::HostTensor& column : statistics)
      std::printf(" %8.4f", column.As<double>()[channel]);
    std::printf("\n");
  }
  std::printf("All four from one read, in %.2f ms with the round trip.\n\n",
              absl::ToDoubleMilliseconds(took));

  TENFOLD_ASSIGN_OR_RETURN(const auto variance,
                           images.ReduceForBackward({.ops = {{"var"}}, .dims = {0, 2, 3}}));
  TENFOLD_ASSIGN_OR_RETURN(const tenfold::Tensor gradient, variance.Backward());
  TENFOLD_ASSIGN_OR_RETURN(const tenfold::Tensor flat, gradient.Reshape({-1}));
  TENFOLD_ASSIGN_OR_RETURN(const tenfold::Tensor corner, flat.Slice(0, 0, 4));
  TENFOLD_ASSIGN_OR_RETURN(const tenfold::HostTensor values, corner.Download());
  std::printf("The gradient of the variances is %s, and starts with",
              ToString(gradient.type()).c_str());
  for (const double value : values.As<double>()) std::printf(" %.3e", value);
  std::printf("\n");
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(argc > 1 ? argv[1] : "tenfold-server");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
