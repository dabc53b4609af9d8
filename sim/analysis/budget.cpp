#include "sim/analysis/budget.hpp"

#include <algorithm>
#include <utility>

namespace overlapsim {
namespace {

BudgetPart part_of(Role role) {
  switch (role) {
    case Role::comm: return BudgetPart::exposed_comm;
    case Role::host_copy: return BudgetPart::host_transfer;
    case Role::codec: return BudgetPart::codec;
    case Role::host: return BudgetPart::host;
    default: return BudgetPart::compute;
  }
}

void add_period(Role role, Period period, Budget& budget) {
  const Duration time = period.end - period.start;
  budget.parts[part_of(role)] += time;
  budget.by_role[role] += time;
  if (role != Role::comm || time == Duration{0}) return;
  std::vector<Period>& exposed = budget.exposed_comm;
  if (exposed.empty() || exposed.back().end != period.start) exposed.push_back(period);
  exposed.back().end = period.end;
}

/// Books the time from `since` that a device stood still, by what it waited for in turn: its host, data on its way,
/// another stage, or other ranks. `cause` is the last of them.
void add_wait(const Graph& graph, const Timeline& timeline, Duration since, Duration until,
              std::optional<SliceId> cause, Budget& budget) {
  BudgetPart part = BudgetPart::idle;
  while (cause && until > since) {
    const Slice& awaited = timeline[*cause];
    const Op& op = graph[awaited.op];
    const Rank other = graph.placements[op.placement].group(awaited.group).front();
    const bool is_own_host = op.role == Role::host && timeline.lane_of_rank[other] == budget.lane;
    if (is_own_host || is_one_sided(op)) {
      const Period period{std::max(since, awaited.start), until};
      const Duration time = period.end - period.start;
      until = period.start;
      add_period(op.role, period, budget);
      if (time > Duration{0}) budget.exposed_by_name[op.name] += time;
      if (!is_own_host) budget.comm += time;
    }
    const int stage_size = graph.ranks_per_stage.value_or(graph.rank_count);
    if (other / stage_size != timeline[budget.lane].ranks.front() / stage_size) part = BudgetPart::bubble;
    cause = is_own_host && awaited.waited_for ? std::optional(awaited.waited_for->slice) : std::nullopt;
  }
  budget.parts[part] += until - since;
}

}  // namespace

LaneId last_to_finish(const Timeline& timeline) {
  for (LaneId lane; lane.index < timeline.lanes.size(); ++lane.index) {
    const std::vector<LaneEvent>& events = timeline[lane].events;
    if (!events.empty() && timeline[events.back().slice].end >= timeline.makespan * (1 - 1e-11)) return lane;
  }
  return LaneId{0};
}

Budget budget_of(const Graph& graph, const Timeline& timeline, LaneId lane) {
  Budget budget{lane};
  std::vector<const Op*> running;  // Oldest first.
  Duration now;
  for (const LaneEvent& event : timeline[lane].events) {
    const Slice& slice = timeline[event.slice];
    const Op& op = graph[slice.op];
    if (op.role == Role::host) continue;  // It counts only where the device waits for it.
    const Duration time = event.is_start ? slice.start : slice.end;
    const Duration since = std::exchange(now, time);
    const Duration passed = time - since;
    if (running.empty()) {
      add_wait(graph, timeline, since, now, slice.waited_for ? std::optional(slice.waited_for->slice) : std::nullopt,
               budget);
    } else if (passed > Duration{0}) {
      const Op& first = **std::ranges::min_element(running, {}, &Op::role);
      add_period(first.role, {since, now}, budget);
      if (first.role == Role::elementwise && first.phase == Phase::optimizer) budget.optimizer += passed;
      if (!is_compute(first.role)) budget.exposed_by_name[first.name] += passed;
      if (std::ranges::find(running, Role::comm, &Op::role) != running.end()) budget.comm += passed;
    }
    if (event.is_start) {
      running.push_back(&op);
    } else {
      running.erase(std::ranges::find(running, &op));
      if (is_compute(op.role)) budget.compute_slowdown += slice.length() - slice.alone;
    }
  }
  if (const std::vector<LaneEvent>& events = timeline[lane].events; !events.empty()) {
    const Duration end = timeline[events.back().slice].end;
    add_wait(graph, timeline, std::exchange(now, end), end, events.back().slice, budget);
  }
  budget.parts[BudgetPart::idle] += timeline.makespan - now;
  return budget;
}

}  // namespace overlapsim
