#pragma once

#include <string_view>
#include <vector>

#include "sim/core/timeline.hpp"

namespace overlapsim {

struct MemoryShare {
  std::string_view label;
  Bytes size;
};

/// What the peak consists of, largest first.
std::vector<MemoryShare> memory_shares(const MemoryLedger& memory);

}  // namespace overlapsim
