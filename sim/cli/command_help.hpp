#pragma once

/// What `--help` says of each command, beside its flags.

#include <string>
#include <string_view>

namespace overlapsim {

struct CommandHelp {
  std::string_view summary;
  std::string_view notes;  // Whole lines.
  std::string_view examples;

  std::string footer() const;
};

/// Of the program itself, for an empty name.
const CommandHelp& help_of(std::string_view command);

constexpr std::string_view json_help = "Print the result as JSON, and nothing else";
constexpr std::string_view html_help = "Write the report as one page, with pictures; it works offline";
constexpr std::string_view config_help = "Flags from a file: JSON, or as typed here. Those typed here win; may repeat";

}  // namespace overlapsim
