#pragma once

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

}  // namespace overlapsim
