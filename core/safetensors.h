#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tenfold/core/stored_tensor.h"

// The safetensors format: the length of a JSON header, that header, and the data without gaps.
namespace tenfold {

absl::StatusOr<Checkpoint> OpenSafetensors(const std::shared_ptr<const InputFile>& file);

// The index of a sharded checkpoint.
struct ShardIndex {
  std::map<std::string, std::string> shard_of_tensor;
};
absl::StatusOr<ShardIndex> ReadShardIndex(const InputFile& file);

// The parts of a diffusers pipeline, from its model_index.json. Each may have a folder.
absl::StatusOr<std::vector<std::string>> ReadPipelineParts(const InputFile& file);

// What comes before the row-major data of these tensors, in this order.
absl::StatusOr<std::string> SafetensorsHeader(
    const std::vector<std::pair<std::string, TensorType>>& tensors, const Metadata& metadata = {});

}  // namespace tenfold
