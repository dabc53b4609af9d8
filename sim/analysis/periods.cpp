#include "sim/analysis/periods.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

namespace overlapsim {

std::vector<Period> exposed_periods(const std::vector<RolePeriod>& periods) {
  struct Change {
    Duration time;
    Role role;
    int by;
  };
  std::vector<Change> changes;
  for (const RolePeriod& period : periods)
    changes.insert(changes.end(), {{period.start, period.role, 1}, {period.end, period.role, -1}});
  std::ranges::sort(changes, {}, [](const Change& change) { return change.time.value; });

  std::vector<Period> exposed;
  int kernels = 0;
  int collectives = 0;
  Duration since;
  for (const auto& [time, role, by] : changes) {
    if (time > since && collectives > 0 && kernels == 0) {
      if (exposed.empty() || exposed.back().end != since) exposed.push_back({since});
      exposed.back().end = time;
    }
    since = time;
    if (is_compute(role)) kernels += by;
    if (role == Role::comm) collectives += by;
  }
  return exposed;
}

std::vector<Period> exposed_periods(const Graph& graph, const Timeline& timeline, LaneId lane) {
  std::vector<RolePeriod> periods;
  for (const LaneEvent& event : timeline[lane].events) {
    const Slice& slice = timeline[event.slice];
    if (event.is_start) periods.push_back({{slice.start, slice.end}, graph[slice.op].role});
  }
  return exposed_periods(periods);
}

std::optional<LayerPeriod> middle_layer(const Graph& graph, const Timeline& timeline, LaneId lane) {
  std::set<int> layers;
  for (const LaneEvent& event : timeline[lane].events) {
    if (const Op& op = graph[timeline[event.slice].op]; op.layer && is_compute(op.role)) layers.insert(*op.layer);
  }
  if (layers.empty()) return std::nullopt;
  const int layer = *std::next(layers.begin(), std::ssize(layers) / 2);

  std::optional<LayerPeriod> period;
  for (const LaneEvent& event : timeline[lane].events) {
    const Slice& slice = timeline[event.slice];
    const Op& op = graph[slice.op];
    if (!event.is_start || (!is_compute(op.role) && op.role != Role::comm)) continue;
    if (!period && op.layer == layer && is_compute(op.role)) period = {{slice.start, slice.end}, slice.op};
    if (!period) continue;
    const Op& first = graph[period->first_op];
    const bool is_same_pass = op.phase == first.phase && op.microbatch == first.microbatch;
    if (is_same_pass && op.layer == layer) period->end = std::max(period->end, slice.end);
    // Two halves of a batch may be a layer apart, and no more.
    if (is_compute(op.role) && (!is_same_pass || std::abs(op.layer.value_or(layer) - layer) > 1)) break;
  }
  return period;
}

}  // namespace overlapsim
