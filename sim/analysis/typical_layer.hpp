#pragma once

#include <optional>

#include "sim/analysis/budget.hpp"

namespace overlapsim {

struct LayerPeriod : Period {
  OpId first_kernel;  // It tells the layer, the phase and the microbatch.
};

/// A lane's first pass through the middle one of its layers, in the phase that takes it longest. It runs from the
/// layer's first kernel, or the collective that the kernel had to wait for, to the end of its last kernel or
/// collective. Absent if no kernel has a layer.
std::optional<LayerPeriod> typical_layer(const Graph& graph, const Timeline& timeline, LaneId lane);

}  // namespace overlapsim
