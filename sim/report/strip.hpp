#pragma once

#include "sim/report/document.hpp"
#include "sim/study/result.hpp"

namespace overlapsim {

/// The reported rank's streams over one layer, or over the whole step where it has no layers.
Section strip_section(const Result& result);

}  // namespace overlapsim
