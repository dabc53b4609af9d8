#pragma once

/// Stretches of one rank's time that a picture of it marks.

#include <optional>
#include <vector>

#include "sim/core/timeline.hpp"

namespace overlapsim {

struct Period {
  Duration start;
  Duration end;
};

struct RolePeriod : Period {
  Role role = Role::compute;
};

/// Where a collective runs and no kernel does, in order and apart. `periods` may come in any order.
std::vector<Period> exposed_periods(const std::vector<RolePeriod>& periods);
std::vector<Period> exposed_periods(const Graph& graph, const Timeline& timeline, LaneId lane);

struct LayerPeriod : Period {
  OpId first_op;  // It tells the layer, the phase and the microbatch.
};

/// The first pass through the middle one of a lane's layers, from its first kernel to the end of its last kernel or
/// collective. Absent if no kernel has a layer.
std::optional<LayerPeriod> middle_layer(const Graph& graph, const Timeline& timeline, LaneId lane);

}  // namespace overlapsim
