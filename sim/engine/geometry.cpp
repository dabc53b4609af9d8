#include "sim/engine/geometry.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <ranges>

namespace overlapsim {

Geometry::Geometry(std::vector<Level> levels) : levels_(std::move(levels)) {
  int stride = 1;
  for (int level = 0; level < std::ssize(levels_); ++level) {
    inner_sizes_.push_back(stride);
    const std::vector<int>& shape = levels_[level].shape;
    if (shape.empty()) tiers_.push_back({level, stride});
    for (const int extent : std::views::reverse(shape)) {
      tiers_.push_back({level, stride});
      stride *= extent;
    }
  }
  inner_sizes_.push_back(stride);
  std::ranges::reverse(tiers_);
}

Tier Geometry::tier_between(Rank a, Rank b) const {
  return *std::ranges::find_if(tiers_, [&](Tier tier) { return a / tier.stride != b / tier.stride; });
}

int Geometry::rail_of(int level, Rank rank) const {
  return static_cast<int>(std::int64_t{rank % inner_size(level)} * port_count(level) / inner_size(level));
}

void Geometry::append_route(Rank source, Rank target, std::vector<Hop>& hops) const {
  while (source != target) {
    const int level = tier_between(source, target).level;
    const int inner = inner_size(level);
    if (levels_[level].kind == Topology::switched) {
      const auto port_of = [&](Rank rank) { return rank / inner * port_count(level) + rail_of(level, rank); };
      hops.push_back({level, port_of(source), Hop::the_switch});
      hops.push_back({level, Hop::the_switch, port_of(target)});
      return;
    }
    append_crossing(level, source, target, hops);
    if (rail_of(level, source) == rail_of(level, target)) return;
    source = target / inner * inner + source % inner;
  }
}

void Geometry::append_crossing(int level, Rank source, Rank target, std::vector<Hop>& hops) const {
  const Level& fabric = levels_[level];
  const int goal = target / inner_size(level);
  int at = source / inner_size(level);
  const auto hop_to = [&, ports = port_count(level), rail = rail_of(level, source)](int next) {
    hops.push_back({level, at * ports + rail, next * ports + rail});
    at = next;
  };
  if (fabric.kind == Topology::full) return hop_to(goal);

  int stride = 1;
  for (auto dimension = fabric.shape.rbegin(); dimension != fabric.shape.rend(); stride *= *dimension++) {
    const int extent = *dimension;
    int distance = goal / stride % extent - at / stride % extent;
    if (fabric.kind != Topology::mesh) {
      distance = (distance + extent) % extent;
      // Half-way round, even positions go up and odd ones down, so that both directions carry a share.
      const bool is_odd = at / stride % extent % 2 == 1;
      if (2 * distance > extent || (2 * distance == extent && is_odd)) distance -= extent;
    }
    for (int step = 0; step < std::abs(distance); ++step) {
      const int position = at / stride % extent;
      const int next = (position + (distance > 0 ? 1 : extent - 1)) % extent;
      hop_to(at + (next - position) * stride);
    }
  }
}

LinkPlace Geometry::place_of(const Hop& hop) const {
  const int ports = port_count(hop.level);
  const int inner = inner_size(hop.level);
  const int port = std::max(hop.from, hop.to);  // An end that is not the switch.
  const int span = inner_size(hop.level + 1);
  const Rank first = levels_[hop.level].shape.empty() ? 0 : port / ports * inner / span * span;
  const auto member_at = [&](int end) { return end == Hop::the_switch ? end : end / ports - first / inner; };
  return {hop.level, first, member_at(hop.from), member_at(hop.to), port % ports};
}

bool Geometry::all_pairs_in_reach(std::span<const Rank> group) const {
  if (group.size() <= largest_all_pairs_group) return true;
  for (int level = 0; level < std::ssize(levels_); ++level) {
    if (levels_[level].kind == Topology::switched) continue;
    std::map<int, std::size_t> members_of_instance;
    for (const Rank rank : group) {
      if (++members_of_instance[rank / inner_size(level + 1)] > largest_all_pairs_group) return false;
    }
  }
  return true;
}

std::vector<Rank> Geometry::canonical(std::span<const Rank> group) const {
  const auto [lowest, highest] = std::ranges::minmax(group);
  const int level = tier_between(lowest, highest).level;
  // All groups under a switch are alike; on other levels, position matters.
  const int period = inner_size(levels_[level].kind == Topology::switched ? level : level + 1);
  std::vector<Rank> moved(group.begin(), group.end());
  for (Rank& rank : moved) rank -= lowest / period * period;
  return moved;
}

}  // namespace overlapsim
