#pragma once

#include <string>

#include "sim/report/document.hpp"

namespace overlapsim {

struct TerminalStyle {
  bool has_colour = false;
  int columns = 100;  // For a timeline. Sentences and tables take what they need.
};

/// With users' text made printable.
std::string terminal_text(const Document& document, TerminalStyle style = {});

}  // namespace overlapsim
