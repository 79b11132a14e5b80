#include "print.h"

#include <cmath>
#include <format>

#include "tenfold/core/status.h"

namespace tenfold::cli {
namespace {

constexpr int64_t kMostPrinted = 100'000;

std::string FormatElement(const HostTensor& tensor, int64_t index) {
  return VisitDType(tensor.type.dtype, [&]<class T>(std::type_identity<T>) -> std::string {
    const auto value = Decode(reinterpret_cast<const T*>(tensor.bytes.data())[index]);
    if constexpr (std::is_same_v<T, Bool>) return value != 0 ? "true" : "false";
    if (std::isnan(value)) return "nan";
    return std::format("{}", value);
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

absl::Status WriteCsv(const ByteSink& sink, const Tensor& tensor, const CallOptions& options) {
  const Dims& shape = tensor.shape();
  if (shape.size() > 2) {
    return Invalid("CSV holds up to two dims, not ", ToString(tensor.type()), "; write .npy");
  }
  const int64_t columns = shape.size() == 2 ? shape[1] : 1;
  const DType dtype = tensor.dtype() == DType::kBool ? DType::kUInt8 : tensor.dtype();
  int64_t written = 0;
  const auto write = [&](std::string_view bytes) {
    const HostTensor chunk{{dtype, {}}, std::string(bytes)};
    std::string text;
    for (int64_t i = 0; i < std::ssize(bytes) / SizeOf(dtype); ++i) {
      text += FormatElement(chunk, i);
      text += ++written % columns == 0 ? '\n' : ',';
    }
    return sink(text);
  };
  return tensor.DownloadTo(write, options);
}

}  // namespace tenfold::cli
