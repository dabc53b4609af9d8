#pragma once

/// The pictures of one step. Each needs a result with samples, and is null where there is nothing to draw.

#include "sim/report/json_output.hpp"
#include "sim/study/result.hpp"

namespace overlapsim {

Json timeline_picture(const Result& result);
Json memory_picture(const Result& result);
Json network_picture(const Result& result);

}  // namespace overlapsim
