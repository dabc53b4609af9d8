#pragma once

/// Every flag of the scenario commands, as data: its names, its help, and what it does to a request.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/cli/console.hpp"
#include "sim/cli/launch_script.hpp"
#include "sim/study/scenario.hpp"

namespace overlapsim {

struct Request {
  Scenario scenario;
  LaunchScript script;
  bool is_what_if = false;
  Output output;
  bool ops = false;
  std::optional<std::filesystem::path> trace;
};

struct Flag {
  /// `name` is the spelling for errors. Throws InputError.
  using Apply = std::function<void(Request&, std::string_view value, std::string_view name)>;

  std::string_view names;  // "--tp,--tensor-model-parallel-size"
  std::string_view value;  // What the help calls its value. Empty for a switch.
  std::string_view help;
  std::vector<Command> commands;
  Apply apply;
  bool takes_words = false;  // Every word up to the next flag is a value, and is applied in turn.

  std::string_view first_name() const { return names.substr(0, names.find(',')); }
  /// Its own value has commas.
  bool takes_list() const { return value.find(',') != std::string_view::npos || value.ends_with("LIST"); }
  bool has_name(std::string_view name) const;
  /// It changes no result, so a sweep neither varies it nor counts it among its inputs.
  bool is_about_output() const { return names == "--json" || names == "--html"; }
};

/// A flag as it stands on a command line.
struct TypedFlag {
  const Flag* flag = nullptr;
  std::string value;
  bool is_from_a_file = false;
};

/// In the order typed, so that of two flags that set one thing the later wins. Throws InputError.
Request with_flags(Request request, const std::vector<TypedFlag>& flags);

struct FlagGroup {
  std::string_view heading;  // Empty for a group that the help leaves out.
  std::vector<Flag> flags;
};

const std::vector<FlagGroup>& flag_groups();

/// Under any of its names, with the dashes. Null if the command has none.
const Flag* find_flag(Command command, std::string_view name);

}  // namespace overlapsim
