#pragma once

/// MindSpeed's linear predictor of the time that a fused matmul and collective take beyond the matmul alone. It
/// knows nothing of widths, tiles or links, and is kept as a cross-check on the simulation.
///
///   X = (seq / 1000) * pp / (tp * cp)     Y = fused time - matmul time     w = sum(Y) / sum(X)

#include <cstdint>

#include "sim/core/quantity.hpp"

namespace overlapsim {

/// `X`
constexpr double mc2_size(std::int64_t seq, std::int64_t tp, std::int64_t cp, std::int64_t pp) {
  return static_cast<double>(seq * pp) / static_cast<double>(1000 * tp * cp);
}

/// `w * X`, or 0 when `tp` is 1.
constexpr Duration predicted_exposed(Duration weight, std::int64_t seq, std::int64_t tp, std::int64_t cp,
                                     std::int64_t pp) {
  return tp == 1 ? Duration{0} : weight * mc2_size(seq, tp, cp, pp);
}

}  // namespace overlapsim
