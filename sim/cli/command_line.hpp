#pragma once

#include <string>
#include <variant>
#include <vector>

#include "sim/cli/scenario_commands.hpp"
#include "sim/cli/sweep_commands.hpp"
#include "sim/cli/table_commands.hpp"

namespace overlapsim {

struct ListRequest {
  Output output;
};

/// Text to print as it stands (help, the version), or what to work out.
using Invocation = std::variant<std::string, ListRequest, TableRequest, SweepRequest, MergeRequest, Request>;

/// `arguments` leaves out the program's name. Notes the `--config` files that it reads. Throws InputError.
Invocation parse_command_line(std::vector<std::string> arguments, Configs& configs);

}  // namespace overlapsim
