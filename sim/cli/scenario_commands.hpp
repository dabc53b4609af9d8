#pragma once

/// The commands that simulate one scenario, and `whatif`.

#include "sim/cli/flags.hpp"

namespace overlapsim {

/// Returns the exit status. Throws InputError and JobError.
int carry_out(const Request& request, const Console& console);

}  // namespace overlapsim
