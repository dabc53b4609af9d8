#include "sim/cli/program.hpp"

#include <new>
#include <ostream>

#include <fmt/color.h>

#include "sim/cli/command_line.hpp"
#include "sim/cli/config_flags.hpp"
#include "sim/report/preset_list.hpp"

namespace overlapsim {
namespace {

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

int run_program(std::vector<std::string> arguments, std::ostream& out, std::ostream& err, Screen screen) {
  Console console{out, err, screen, std::move(arguments)};
  const auto fail = [&](const char* message, int status) {
    const auto paint = screen.shows_errors && screen.has_colour
                           ? fmt::fg(fmt::terminal_color::red) | fmt::emphasis::bold
                           : fmt::text_style();
    err << fmt::format(paint, "error:") << ' ' << printable(place_in_files(message, console.configs.flags)) << message
        << '\n';
    return status;
  };
  try {
    const Invocation invocation = parse_command_line(console.arguments, console.configs);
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
