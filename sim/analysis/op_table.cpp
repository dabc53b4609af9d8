#include "sim/analysis/op_table.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace overlapsim {
namespace {

void add_amounts(OpRow& row, const Op& op) {
  if (const auto* kernel = std::get_if<Kernel>(&op.work)) {
    row.flops += op.repeats * kernel->flops;
    row.bytes += op.repeats * kernel->hbm_bytes;
  } else if (const auto* collective = std::get_if<Collective>(&op.work)) {
    row.bytes += op.repeats * collective->bytes;
  } else if (const auto* copy = std::get_if<HostCopy>(&op.work)) {
    row.bytes += op.repeats * copy->bytes;
  }
  row.count += op.repeats;
}

struct Total {
  OpRow row;
  Duration longest{-1};

  void add(const Total& other) {
    row.count += other.row.count;
    row.flops += other.row.flops;
    row.bytes += other.row.bytes;
    row.time += other.row.time;
    row.alone += other.row.alone;
    if (other.longest <= longest) return;
    longest = other.longest;
    row.bound = other.row.bound;
    row.algorithm = other.row.algorithm;
  }
};

Total total_of(const Op& op, const Slice& slice) {
  Total total{{.time = slice.length(), .alone = slice.alone, .bound = slice.bound, .algorithm = slice.algorithm},
              slice.length()};
  add_amounts(total.row, op);
  return total;
}

}  // namespace

std::vector<OpRow> op_table(const Graph& graph, const Timeline& timeline, std::span<const SliceId> critical_path) {
  struct Named {
    Total shared;
    std::map<Rank, Total> own;
  };
  std::vector<Named> totals;
  std::vector<std::optional<std::size_t>> row_of_name(graph.names.size());
  for (auto first = timeline.slices.begin(); first != timeline.slices.end();) {
    const auto last =
        std::find_if(first, timeline.slices.end(), [&](const Slice& slice) { return slice.op != first->op; });
    const Slice& slowest = *std::ranges::max_element(std::exchange(first, last), last, {}, &Slice::length);
    const Op& op = graph[slowest.op];
    if (op.is_barrier) continue;
    std::optional<std::size_t>& index = row_of_name[op.name.index];
    if (!index) {
      index = totals.size();
      totals.push_back({.shared = {.row = {op.name, op.role}}});
    }
    const std::vector<Rank>& ranks = graph.placements[op.placement].ranks;
    const bool is_own = ranks.size() == 1 && !graph.ranks_per_stage;
    (is_own ? totals[*index].own[ranks.front()] : totals[*index].shared).add(total_of(op, slowest));
  }
  std::vector<OpRow> rows;
  rows.reserve(totals.size());
  for (auto& [shared, own] : totals) {
    const auto slowest = std::ranges::max_element(own, {}, [](const auto& entry) { return entry.second.row.time; });
    if (slowest != own.end()) shared.add(slowest->second);
    rows.push_back(shared.row);
  }
  for (const SliceId id : critical_path) {
    if (const auto row = row_of_name[graph[timeline[id].op].name.index])
      rows[*row].on_critical_path += timeline[id].length();
  }
  return rows;
}

}  // namespace overlapsim
