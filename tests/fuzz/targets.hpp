#pragma once

/// Each target gives bytes to one of the readers, and simulates what it accepts if that is small.

#include <span>
#include <string_view>

namespace overlapsim::fuzz {

struct Target {
  std::string_view name;  // Also that of its folder of seeds.
  /// Throws Error for input that the program would refuse. Anything else that it throws is a finding.
  void (*run)(std::string_view input);
};

std::span<const Target> targets();

}  // namespace overlapsim::fuzz
