#include "sim/core/timeline.hpp"

#include <fmt/core.h>

#include "sim/core/text.hpp"

namespace overlapsim {

std::string Lane::name() const {
  if (ranks.size() == 1) return fmt::format("rank {}", ranks.front());
  return fmt::format("rank {} (and {} alike)", ranks.front(), with_commas(std::ssize(ranks) - 1));
}

}  // namespace overlapsim
