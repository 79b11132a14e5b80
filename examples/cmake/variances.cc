// Prints the variance of each row of a small tensor. Usage: variances [ADDRESS]

#include <tenfold/client.h>

#include <iostream>

int main(int argc, char** argv) {
  const tenfold::Client client(argc > 1 ? argv[1] : tenfold::kDefaultAddress);
  const auto x = client.Upload(tenfold::HostTensor::Of<float>({2, 3}, {1, 2, 3, 4, 5, 9}));
  const auto results = x.ok() ? x->Fetch({.ops = {{"var"}}, .dims = {1}}) : x.status();
  if (!results.ok()) {
    std::cerr << results.status() << "\n";
    return 1;
  }
  for (const float variance : results->front().As<float>()) std::cout << variance << "\n";
}
