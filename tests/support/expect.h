#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

#include "absl/status/statusor.h"

namespace tenfold::test {

// These throw, which fails the test and ends it.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <class T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <class T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

template <class Result>
testing::AssertionResult Fails(const Result& result, absl::StatusCode code,
                               const std::string& text) {
  const absl::Status status = StatusOf(result);
  if (status.code() == code && std::string(status.message()).find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "got " << status << ", not " << code << " with " << text;
}

template <class Result>
testing::AssertionResult IsInvalid(const Result& result, const std::string& text) {
  return Fails(result, absl::StatusCode::kInvalidArgument, text);
}

}  // namespace tenfold::test
