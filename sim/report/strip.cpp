#include "sim/report/strip.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "sim/analysis/typical_layer.hpp"

namespace overlapsim {
namespace {

constexpr std::int64_t most_streams = 6;

/// On a grid far finer than any terminal, so that a row's bars are few however many slices it has.
Strip::Bar bar_of(Period period, Period window) {
  constexpr double grid = 4096;
  const auto share = [&](Duration time) {
    return std::round(grid * std::clamp((time - window.start) / (window.end - window.start), 0.0, 1.0)) / grid;
  };
  return {share(period.start), share(period.end)};
}

double covered(const Strip::Row& row) {
  double share = 0;
  for (const Strip::Bar& bar : row.bars) share += bar.end - bar.start;
  return share;
}

std::vector<Strip::Row> streams_in(const Result& result, Period window) {
  const Graph& graph = result.job.graph;
  std::map<StreamId, Strip::Row> streams;
  for (const LaneEvent& event : result.timeline[result.budget.lane].events) {
    const Slice& slice = result.timeline[event.slice];
    const Op& op = graph[slice.op];
    Strip::Bar bar = bar_of({slice.start, slice.end}, window);
    if (!event.is_start || op.role == Role::host || bar.end == bar.start) continue;
    bar.name = abridged(graph.names[op.name]);
    bar.role = op.role;
    streams.try_emplace(op.stream, Strip::Row{graph.streams[op.stream]}).first->second.bars.push_back(std::move(bar));
  }
  std::multimap<double, Strip::Row, std::greater<>> by_time;
  for (auto& [stream, row] : streams) by_time.emplace(covered(row), std::move(row));
  std::vector<Strip::Row> rows;
  rows.reserve(by_time.size());
  for (auto& [share, row] : by_time) rows.push_back(std::move(row));
  return rows;
}

}  // namespace

Section strip_section(const Result& result) {
  const Graph& graph = result.job.graph;
  const std::optional<LayerPeriod> layer = typical_layer(graph, result.timeline, result.budget.lane);
  const Period window = layer ? Period{layer->start, layer->end} : Period{{}, result.step()};
  if (window.end == window.start || result.timeline.slices.size() < 2) return {};

  Strip strip{streams_in(result, window)};
  strip.streams_left_out = std::max<std::int64_t>(0, std::ssize(strip.streams) - most_streams);
  strip.streams.resize(strip.streams.size() - strip.streams_left_out);
  std::ranges::stable_sort(strip.streams, {}, [](const Strip::Row& row) { return !is_compute(row.bars.front().role); });
  for (const Period period : result.budget.exposed_comm) {
    if (const Strip::Bar bar = bar_of(period, window); bar.end > bar.start) strip.exposed.push_back(bar);
  }

  std::string what = "the step";
  Duration length = window.end - window.start;
  if (layer) {
    const Op& op = graph[layer->first_kernel];
    const bool has_other_phases = op.phase >= Phase::forward || result.job.decode_steps;
    what = fmt::format("layer {}{}", *op.layer, has_other_phases ? fmt::format(", {}", name_of(op.phase)) : "");
    length = length / op.repeats;
  }
  return {fmt::format("Timeline of {} ({})", what, to_text(length)), {std::move(strip)}};
}

}  // namespace overlapsim
