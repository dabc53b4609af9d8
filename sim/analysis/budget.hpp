#pragma once

/// Where one rank's time went, in parts that sum to the step.

#include <map>
#include <vector>

#include "sim/core/timeline.hpp"

namespace overlapsim {

/// A moment belongs to the first of these that applies to it.
enum class BudgetPart : std::uint8_t { compute, exposed_comm, host_transfer, codec, host, bubble, idle };

template <>
struct EnumNames<BudgetPart> {
  static constexpr std::string_view noun = "part of the budget";
  static constexpr auto names =
      std::to_array<std::string_view>({"compute", "exposed_comm", "host_transfer", "codec", "host", "bubble", "idle"});
};

struct Period {
  Duration start;
  Duration end;
};

struct Budget {
  LaneId lane;
  EnumMap<BudgetPart, Duration> parts;
  EnumMap<Role, Duration> by_role;             // The same time, less the waits, under the first role that was running.
  Duration optimizer;                          // The part of its element-wise time that belongs to the optimizer.
  Duration comm;                               // Exposed or hidden.
  Duration compute_slowdown;                   // How much longer its kernels took than they would have alone.
  std::map<NameId, Duration> exposed_by_name;  // All but compute and waits for other ranks, under the oldest that ran.
  std::vector<Period> exposed_comm;            // When that part passed, in order and apart.
};

/// Of several that finish together, the one with the lowest rank.
LaneId last_to_finish(const Timeline& timeline);

Budget budget_of(const Graph& graph, const Timeline& timeline, LaneId lane);

}  // namespace overlapsim
