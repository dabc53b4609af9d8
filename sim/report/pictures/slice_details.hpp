#pragma once

/// What the page says of a slice under the pointer.

#include <string>

#include "sim/core/timeline.hpp"

namespace overlapsim {

/// Its work, its place in the job and what bounds it, a line each.
std::string work_details(const Graph& graph, const Slice& slice);

/// "waited for o_proj on rank 8", with no rank if that ran on the same one. Empty if it waited for nothing.
std::string cause_of_start(const Graph& graph, const Timeline& timeline, const Slice& slice, bool is_same_rank);

}  // namespace overlapsim
