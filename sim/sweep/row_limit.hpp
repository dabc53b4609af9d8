#pragma once

#include "sim/sweep/row.hpp"

namespace overlapsim {

/// One `--max step_ms=25` or `--min tokens_per_s=1000`.
struct RowLimit {
  std::string figure;  // One of `figures_of`.
  bool is_upper = true;
  double bound = 0;
  std::string text;  // "step_ms at most 25"

  /// False for a row with no such figure.
  bool admits(const SweepRow& row) const;
};

/// Throws InputError.
RowLimit parse_row_limit(std::string_view text, bool is_upper);

}  // namespace overlapsim
