#include "sim/cli/screen.hpp"

#include <cstdlib>
#include <string_view>

#include <sys/ioctl.h>
#include <unistd.h>

namespace overlapsim {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Screen this_screen() {
  if (variable("TERM") == "dumb") return {};
  Screen screen{isatty(STDOUT_FILENO) == 1, isatty(STDERR_FILENO) == 1, variable("NO_COLOR").empty()};
  if (winsize size{};
      ioctl(screen.shows_output ? STDOUT_FILENO : STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    screen.columns = size.ws_col;
  return screen;
}

}  // namespace overlapsim
