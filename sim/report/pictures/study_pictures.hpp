#pragma once

/// The pictures of many runs.

#include "sim/calibration/validation.hpp"
#include "sim/report/json_output.hpp"
#include "sim/study/what_if.hpp"
#include "sim/sweep/summary.hpp"

namespace overlapsim {

Json what_if_picture(const WhatIf& study);

/// Of `rows`, and of the best rows and the front, which the summary has even if `rows` are only some of `all`.
Json sweep_picture(const SweepFormat& format, const SweepSummary& summary, const std::vector<SweepRow>& rows,
                   std::int64_t all);

/// Null if there are no rows.
Json prediction_picture(const std::vector<CheckedRow>& rows);

}  // namespace overlapsim
