#include "sim/cli/program.hpp"

#include <cstdlib>
#include <new>
#include <ostream>

#include <fmt/color.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "sim/cli/command_line.hpp"
#include "sim/report/preset_list.hpp"

namespace overlapsim {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int carry_out(const std::string& text, const Console& console) {
  console.out << text;
  return 0;
}

int carry_out(const ListRequest& request, const Console& console) {
  console.require_places({{"--html", request.output.html}}, {});
  const PresetList list = preset_list();
  console.deliver(request.output, list.document, [&] { return list.json; });
  return 0;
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

int run_program(std::vector<std::string> arguments, std::ostream& out, std::ostream& err, Screen screen) {
  const auto fail = [&](const char* message, int status) {
    const auto paint = screen.shows_errors && screen.has_colour
                           ? fmt::fg(fmt::terminal_color::red) | fmt::emphasis::bold
                           : fmt::text_style();
    err << fmt::format(paint, "error:") << ' ' << message << '\n';
    return status;
  };
  try {
    Console console{out, err, screen, std::move(arguments)};
    const Invocation invocation = parse_command_line(console.arguments, console.config_files);
    const int status = std::visit([&](const auto& request) { return carry_out(request, console); }, invocation);
    return out.flush() ? status : fail("standard output: cannot write to it", 2);
  } catch (const InputError& error) {
    return fail(error.what(), 2);
  } catch (const JobError& error) {
    return fail(error.what(), 3);
  } catch (const std::bad_alloc&) {
    return fail("this machine has too little memory to simulate the job", 2);
  }
}

}  // namespace overlapsim
