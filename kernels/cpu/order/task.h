#pragma once

#include "tenfold/kernels/cpu/boxes.h"
#include "tenfold/kernels/device/device.h"

namespace tenfold::cpu {

// How the slices of a selection are taken. Shared by its threads.
struct OrderTask {
  enum class Length : uint8_t {
    kShort,     // A slice to each SIMD lane.
    kResident,  // A group's keys fit the caches.
    kLong,      // Threads share a slice, and pass over it two or three times.
  };

  OrderTask(const Context& context, const Plan& plan, const Inputs& inputs,
            const Selection& selection);

  int64_t picks() const { return std::ssize(selection.picks); }

  const Context& context;
  const Plan& plan;
  const Inputs& inputs;
  const Selection& selection;
  const KeyKind kind;
  const bool locates;
  const bool keeps_mask;  // Since an element may have the key of a masked one.
  Length length;
  Boxes groups, chunks;
};

}  // namespace tenfold::cpu
