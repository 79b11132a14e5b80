#include "print.h"

#include <array>
#include <charconv>
#include <cmath>

#include "tenfold/core/status.h"

namespace tenfold::cli {
namespace {

constexpr int64_t kMostPrinted = 100'000;

std::string FormatElement(const HostTensor& tensor, int64_t index) {
  return VisitDType(tensor.type.dtype, [&]<class T>(std::type_identity<T>) -> std::string {
    const auto value = Decode(reinterpret_cast<const T*>(tensor.bytes.data())[index]);
    if constexpr (std::is_same_v<T, Bool>) return value != 0 ? "true" : "false";
    if (std::isnan(value)) return "nan";
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
  });
}

void Append(const HostTensor& tensor, size_t dim, int64_t& next, std::string& out) {
  const Dims& shape = tensor.type.shape;
  if (dim == shape.size()) {
    out += FormatElement(tensor, next++);
    return;
  }
  out += '[';
  for (int64_t i = 0; i < shape[dim]; ++i) {
    if (i > 0) out += dim + 1 == shape.size() ? ", " : ",\n" + std::string(dim + 1, ' ');
    Append(tensor, dim + 1, next, out);
  }
  out += ']';
}

}  // namespace

absl::StatusOr<std::string> Format(const Tensor& tensor) {
  if (tensor.layout().count() == 0) return "[]";
  if (tensor.layout().count() > kMostPrinted) {
    return Invalid(ToString(tensor.type()), " is too large to print; write it with -o FILE.npy");
  }
  TENFOLD_ASSIGN_OR_RETURN(const HostTensor host, tensor.Download());
  std::string text;
  int64_t next = 0;
  Append(host, 0, next, text);
  return text;
}

}  // namespace tenfold::cli
