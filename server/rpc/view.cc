#include "tenfold/server/rpc/view.h"

#include <algorithm>

#include "tenfold/core/status.h"
#include "tenfold/proto/wire/convert.h"

namespace tenfold::server {
namespace {

absl::StatusOr<Layout> Index(const v1::Subscripts& message, Layout view) {
  const auto& subscripts = message.values();
  const auto count = [&](v1::Subscript::KindCase kind) {
    return std::ranges::count(subscripts, kind, &v1::Subscript::kind_case);
  };
  const int64_t untouched =
      view.rank() - count(v1::Subscript::kIndex) - count(v1::Subscript::kSlice);
  if (untouched < 0) return Invalid("too many indices for shape ", ToString(view.shape));
  if (count(v1::Subscript::kEllipsis) > 1) return Invalid("an index takes only one ellipsis");
  if (count(v1::Subscript::KIND_NOT_SET) > kMaxRank) {
    return Invalid("a tensor has at most ", kMaxRank, " dims");
  }
  int64_t dim = 0;
  for (const v1::Subscript& subscript : subscripts) {
    if (subscript.has_index()) {
      TENFOLD_ASSIGN_OR_RETURN(view, view.Select(dim, subscript.index()));
    } else if (subscript.has_slice()) {
      const v1::Subscript::Slice& slice = subscript.slice();
      const int64_t stop = slice.has_stop() ? slice.stop() : view.shape[dim];
      TENFOLD_ASSIGN_OR_RETURN(
          view, view.Slice(dim++, slice.start(), stop, slice.has_step() ? slice.step() : 1));
    } else if (subscript.has_ellipsis()) {
      dim += untouched;
    } else {
      view.shape.insert(view.shape.begin() + dim, 1);
      view.strides.insert(view.strides.begin() + dim++, 1);
    }
  }
  return view;
}

}  // namespace

absl::StatusOr<Layout> LayoutOf(const v1::ViewRequest& request, const Layout& base) {
  if (request.rule_case() == v1::ViewRequest::RULE_NOT_SET) {
    return Layout{wire::Read(request.shape()), wire::Read(request.strides()), request.offset()};
  }
  if (!request.shape().empty() || !request.strides().empty() || request.offset() != 0) {
    return Invalid("a view's rule goes with no shape, strides or offset");
  }
  if (request.has_index()) return Index(request.index(), base);
  if (request.has_permute()) return base.Permute(wire::Read(request.permute().values()));
  if (request.has_expand()) return base.Expand(wire::Read(request.expand().values()));
  return base.Reshape(wire::Read(request.reshape().values()));
}

}  // namespace tenfold::server
