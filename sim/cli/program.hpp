#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace overlapsim {

/// The terminal that someone is looking at, if any.
struct Screen {
  bool shows_output = false;
  bool shows_errors = false;
  bool has_colour = false;
  int columns = 100;
};

/// From the standard streams, `TERM` and `NO_COLOR`.
Screen this_screen();

/// The whole program but for its streams. Returns the exit status: 0 for a result, 2 for bad input, 3 for a job
/// that cannot run.
int run_program(std::vector<std::string> arguments, std::ostream& out, std::ostream& err, Screen screen = {});

}  // namespace overlapsim
