#include "tenfold/kernels/cpu/copy.h"

#include <algorithm>

#include "tenfold/kernels/cpu/region.h"

namespace tenfold::cpu {
namespace {

// Covers a range with few boxes: `visit(region, byte in the tensor, offset in the dense bytes)`.
template <class Visit>
void ForEachBox(const TensorRef& tensor, int64_t first, int64_t count, Visit visit) {
  const Layout& layout = tensor.layout;
  const Dims spans = Layout::RowMajor(layout.shape).strides;
  const int64_t bytes = SizeOf(tensor.dtype);
  for (int64_t done = 0; done < count;) {
    const int64_t at = first + done;
    Region region;
    int64_t offset = 0;
    bool started = false;
    for (int64_t d = 0; d < layout.rank(); ++d) {
      const int64_t index = at / spans[d] % layout.shape[d];
      offset += index * layout.strides[d];
      if (started) {
        region.Append(layout.shape[d], layout.strides[d]);
      } else if (at % spans[d] == 0 && spans[d] <= count - done) {
        region.Append(std::min(layout.shape[d] - index, (count - done) / spans[d]),
                      layout.strides[d]);
        started = true;
      }
    }
    visit(region, tensor.first() + offset * bytes, done * bytes);
    done += region.count();
  }
}

}  // namespace

void ReadElements(const TensorRef& tensor, int64_t first, int64_t count, std::byte* dense) {
  ForEachBox(tensor, first, count, [&](const Region& region, const std::byte* box, int64_t at) {
    region.Gather(box, SizeOf(tensor.dtype), dense + at);
  });
}

void WriteElements(const std::byte* dense, int64_t first, int64_t count, const TensorRef& tensor) {
  ForEachBox(tensor, first, count, [&](const Region& region, std::byte* box, int64_t at) {
    region.Scatter(dense + at, SizeOf(tensor.dtype), box);
  });
}

}  // namespace tenfold::cpu
