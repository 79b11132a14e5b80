#pragma once

#include "absl/status/statusor.h"
#include "tenfold/core/layout.h"
#include "tenfold/v1/tensor_service.pb.h"

namespace tenfold::server {

// The layout that a request asks for, not yet checked against the storage.
absl::StatusOr<Layout> LayoutOf(const v1::ViewRequest& request, const Layout& base);

}  // namespace tenfold::server
