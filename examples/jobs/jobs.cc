// The three jobs of docs/jobs.md, on the files of make_data.py in the current folder.

#include <cmath>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tenfold/client.h"
#include "tenfold/local_server.h"

namespace {

using tenfold::Client;
using tenfold::DType;
using tenfold::Tensor;

Tensor LoadOne(const Client& client, const std::string& path) {
  return client.Load(path).value().tensors.begin()->second;
}

std::string Text(const Tensor& tensor) {
  return "[" + absl::StrJoin(tensor.Download().value().As<double>(), ", ") + "]\n";
}

void CheckHealth(const Client& client) {
  const tenfold::Loaded checkpoint = client.Load("model.safetensors").value();
  for (const auto& [name, tensor] : checkpoint.tensors) {
    const auto peak = tensor.Fetch({.ops = {{"amax"}}, .abs = true}).value();
    if (!std::isfinite(peak[0].As<double>()[0])) std::cout << name << "\n";
  }
}

void Calibrate(const Client& client) {
  tenfold::Op percentile{.name = "approx_quantile", .q = {0.999}, .edges = {0}};
  for (int i = -384; i <= 384; ++i) percentile.edges.push_back(std::exp2(i / 32.0));
  std::vector<Tensor> spread;
  std::vector<Tensor> tails;
  for (int i = 0; i < 4; ++i) {
    const Tensor x = LoadOne(client, absl::StrCat("batch-", i, ".safetensors"));
    spread.push_back(x.State({.ops = {{"var"}}, .dims = {0}, .dtype = DType::kFloat32}).value());
    tails.push_back(x.State({.ops = {{"amax"}, percentile}, .dims = {0}, .abs = true}).value());
  }
  for (const auto& states : {spread, tails}) {
    const std::vector<Tensor> results = client.Finish(states).value();
    for (const Tensor& result : results) std::cout << result.result_name() << ": " << Text(result);
  }
}

void ScoreForecast(const Client& client) {
  const tenfold::Operands operands{.where = LoadOne(client, "region.npy"),
                                   .weights = LoadOne(client, "area.npy"),
                                   .minus = LoadOne(client, "observed.npy")};
  const Tensor forecast = LoadOne(client, "forecast.npy");
  std::cout << Text(forecast.Reduce({.ops = {{"nanrms"}}, .dims = {1, 2}}, operands).value()[0]);
}

}  // namespace

int main() try {
  const auto server = tenfold::LocalServer::Start("tenfold-server", {"--data-root=."}).value();
  const Client client(server->address());
  CheckHealth(client);
  Calibrate(client);
  ScoreForecast(client);
} catch (const absl::BadStatusOrAccess& error) {
  std::cerr << error.status() << "\n";
  return 1;
}
