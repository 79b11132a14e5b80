#include "tests/support/array.h"

#include <cmath>
#include <cstring>

#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

template <class T>
T Rounded(Exact value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<T>(value);
  } else if constexpr (std::is_same_v<T, Bool>) {
    return Bool(value != 0);
  } else {
    return T(static_cast<float>(value));
  }
}

template <class Visit>
void ForEachElement(const TensorRef& tensor, Visit visit) {
  VisitDType(tensor.dtype, [&]<class T>(std::type_identity<T>) {
    const Layout& layout = tensor.layout;
    Dims index(layout.shape.size(), 0);
    for (int64_t i = 0, count = layout.count(); i < count; ++i, Advance(index, layout.shape)) {
      int64_t cell = 0;
      for (size_t d = 0; d < index.size(); ++d) cell += index[d] * layout.strides[d];
      visit(i, reinterpret_cast<T*>(tensor.first())[cell]);
    }
  });
}

}  // namespace

Allocator& TestAllocator() {
  static Allocator allocator(int64_t{12} << 30);
  return allocator;
}

void Advance(Dims& index, const Dims& shape) {
  for (size_t d = shape.size(); d-- > 0;) {
    if (++index[d] < shape[d]) return;
    index[d] = 0;
  }
}

Array::Array(DType dtype, const Layout& layout) {
  int64_t cells = layout.offset + 1;
  for (int64_t d = 0; d < layout.rank(); ++d) {
    cells += std::max<int64_t>(layout.shape[d] - 1, 0) * layout.strides[d];
  }
  storage_bytes = cells * SizeOf(dtype);
  storage = std::make_shared<Buffer>(Must(TestAllocator().Allocate(storage_bytes)));
  std::memset(storage->get(), 0xFF, storage_bytes);
  ref = {storage->get(), dtype, layout};
}

Array Array::View(const Layout& layout) const {
  Array view = *this;
  view.ref.layout = layout;
  return view;
}

std::vector<Exact> Array::Values() const {
  std::vector<Exact> values(ref.layout.count());
  ForEachElement(ref, [&](int64_t i, auto element) { values[i] = Decode(element); });
  return values;
}

Array Array::Fill(const std::function<Exact(int64_t)>& value) const {
  ForEachElement(ref, [&]<class T>(int64_t i, T& element) { element = Rounded<T>(value(i)); });
  return *this;
}

Array Vector(DType dtype, const std::vector<Exact>& values) {
  return Array(dtype, Dims{static_cast<int64_t>(values.size())}).Fill([&](int64_t i) {
    return values[i];
  });
}

std::vector<Exact> Expanded(const std::optional<Array>& operand, const Dims& shape,
                            Exact otherwise) {
  if (operand) return operand->View(Must(operand->ref.layout.Expand(shape))).Values();
  std::vector<Exact> values(ElementCount(shape), otherwise);
  return values;
}

Exact RoundTo(DType dtype, Exact value) {
  if (dtype != DType::kBool && !IsFloating(dtype)) return std::trunc(value);
  return VisitDType(
      dtype, [&]<class T>(std::type_identity<T>) -> Exact { return Decode(Rounded<T>(value)); });
}

}  // namespace tenfold::test
