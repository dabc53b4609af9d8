#include <csignal>
#include <cstdlib>
#include <iostream>

#include "sim/cli/program.hpp"

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is reported like any other failed write.
  std::signal(SIGXFSZ, SIG_IGN);  // And so is a limit on the size of files.
  // All output is flushed by now, and SimGrid would take seconds to dismantle a large platform.
  std::_Exit(overlapsim::run_program({argv + 1, argv + argc}, std::cout, std::cerr, overlapsim::this_screen()));
}
