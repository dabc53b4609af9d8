#pragma once

/// Where ranks sit in a platform's levels, and which links lie between two of them.

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "platforms/platform.hpp"
#include "sim/core/timeline.hpp"

namespace overlapsim {

/// One direction of one link. Its ends are ports, numbered across the whole level, or the switch.
struct Hop {
  static constexpr int the_switch = LinkPlace::the_switch;

  int level = 0;
  int from = 0;
  int to = 0;
};

/// One dimension of one level. Ranks with equal `rank / stride` are at the same position on it and on all tiers
/// outside it.
struct Tier {
  int level = 0;
  int stride = 1;
};

/// Off a switch every pair has a route of its own, and no library sends among all pairs of a larger group.
constexpr std::size_t largest_all_pairs_group = 256;

class Geometry {
 public:
  explicit Geometry(std::vector<Level> levels);

  const std::vector<Level>& levels() const { return levels_; }
  /// How many devices each of the groups that `level` joins has.
  int inner_size(int level) const { return inner_sizes_[level]; }

  /// The outermost tier on which two different ranks differ.
  Tier tier_between(Rank a, Rank b) const;

  /// A switch reaches any device in two hops. Any other level is crossed on the source's own rail, last dimension
  /// first and the short way round, and the levels inside it take care of the rest.
  void append_route(Rank source, Rank target, std::vector<Hop>& hops) const;

  LinkPlace place_of(const Hop& hop) const;

  /// Whether no level that is not a switch joins more of the group than `largest_all_pairs_group`.
  bool all_pairs_in_reach(std::span<const Rank> group) const;

  /// The same group moved as close to rank 0 as it can go with the routes among its members unchanged.
  std::vector<Rank> canonical(std::span<const Rank> group) const;

 private:
  int port_count(int level) const { return levels_[level].ports.value_or(inner_sizes_[level]); }
  int rail_of(int level, Rank rank) const;
  void append_crossing(int level, Rank source, Rank target, std::vector<Hop>& hops) const;

  std::vector<Level> levels_;
  std::vector<int> inner_sizes_;
  std::vector<Tier> tiers_;  // Outermost first.
};

}  // namespace overlapsim
