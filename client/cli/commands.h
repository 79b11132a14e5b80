#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tenfold/core/reduction.h"

namespace tenfold::cli {

// The command line, as typed. An empty string is an option that was not given.
struct Arguments {
  std::string server;
  std::string token;
  bool tls = false;
  std::string tls_ca;
  std::string opaque;
  std::string device;

  std::string name;
  std::string source;
  std::vector<std::string> states;
  std::vector<std::string> outputs;
  bool replace = false;
  bool recursive = false;
  std::vector<std::string> include;
  std::string against;
  bool json = false;

  std::string ops;
  std::vector<int64_t> dims;
  bool keepdim = false;
  Op parameters;
  std::string edges;
  std::string dtype;
  bool abs = false;
  std::string where, weights, minus;
  std::vector<int64_t> whole_shape, start;
  bool as_state = false;
  std::string state;
  std::vector<std::string> gradients;
};

absl::Status Put(const Arguments& arguments);
absl::Status Load(const Arguments& arguments);
absl::Status Get(const Arguments& arguments);
absl::Status List(const Arguments& arguments);
absl::Status Remove(const Arguments& arguments);
absl::Status Health(const Arguments& arguments);
absl::Status Reduce(const Arguments& arguments);
absl::Status Backward(const Arguments& arguments);
absl::Status Merge(const Arguments& arguments);
absl::Status Describe(const Arguments& arguments);

}  // namespace tenfold::cli
