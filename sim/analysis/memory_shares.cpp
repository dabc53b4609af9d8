#include "sim/analysis/memory_shares.hpp"

#include <algorithm>

namespace overlapsim {

std::vector<MemoryShare> memory_shares(const MemoryLedger& memory) {
  constexpr EnumMap<MemoryUse, std::string_view> labels{
      {"weights", "KV cache", "gradients", "optimizer state", "activations", "logits", "buffers", "reserved", "host"}};
  std::vector<MemoryShare> shares;
  for (const MemoryUse use : all_of_enum<MemoryUse>()) {
    if (use != MemoryUse::host && memory.at_peak[use] >= Bytes{1}) shares.push_back({labels[use], memory.at_peak[use]});
  }
  std::ranges::stable_sort(shares, std::greater<>(), &MemoryShare::size);
  return shares;
}

}  // namespace overlapsim
