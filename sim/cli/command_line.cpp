#include "sim/cli/command_line.hpp"

#include <algorithm>
#include <map>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/core.h>

#include "sim/cli/command_help.hpp"
#include "sim/cli/config_flags.hpp"
#include "sim/cli/inert_flags.hpp"

namespace overlapsim {
namespace {

bool takes_launch_scripts(std::string_view command) {
  return std::ranges::any_of(std::array{Command::decode, Command::prefill, Command::generate, Command::train},
                             [&](Command each) { return name_of(each) == command; });
}

using FlagOfOption = std::map<const CLI::Option*, const Flag*>;

void add_flags(CLI::App& app, Command command, FlagOfOption& flags) {
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      if (std::ranges::find(flag.commands, command) == flag.commands.end()) continue;
      const std::string names(flag.names);
      const std::string help(flag.help);
      CLI::Option* option = flag.value.empty() ? app.add_flag(names, help)->disable_flag_override()
                                               : app.add_option(names, help)->type_name(std::string(flag.value));
      if (flag.takes_words) option->allow_extra_args();
      flags[option->group(std::string(group.heading))->take_all()] = &flag;
    }
  }
}

CLI::App& add_command(CLI::App& app, std::string_view name) {
  const CommandHelp& help = help_of(name);
  return *app.add_subcommand(std::string(name), std::string(help.summary))->footer(help.footer())->allow_extras();
}

/// For the commands that have no scenario, whose flags are in no table.
void add_output_options(CLI::App& command, Output& output) {
  command.add_flag("--json", output.json, std::string(json_help));
  command
      .add_option_function<std::string>(
          "--html", [&](const std::string& path) { output.html = path; }, std::string(html_help))
      ->type_name("FILE");
}

CLI::App& add_table_command(CLI::App& app, const std::string& name, TableRequest& request) {
  CLI::App& command = add_command(app, name);
  const auto add_repeated = [&](const std::string& flag, std::vector<std::string>& values, const std::string& form,
                                const std::string& help) {
    command.add_option(flag, values, help + "; may repeat")->type_name(form)->allow_extra_args(false);
  };
  command.add_option("CSV", request.tables, "Tables, known by their headers: see docs/calibration.md")->required();
  command.add_option("--platform", request.platform, "A preset or a platform file; rows for others are passed over")
      ->type_name("NAME|PATH");
  add_repeated("--set", request.settings, "PATH=VALUE", "Any field of it");
  command.add_option("--runtime", request.runtime, "The runtime of all whole steps (each row's own)")
      ->type_name("NAME|PATH");
  add_repeated("--only", request.only, "COLUMN=A,B", "Only the rows with one of these values");
  add_repeated("--leave-out", request.leave_out, "COLUMN=A,B",
               name == "calibrate" ? "Predicts these rows without fitting them" : "Not these rows");
  command.add_option("--by", request.by, "Groups the errors by this column")->type_name("COLUMN");
  add_output_options(command, request.output);
  return command;
}

void add_table_commands(CLI::App& app, TableRequest& request) {
  CLI::App& calibrate = add_table_command(app, "calibrate", request);
  calibrate.get_option("--platform")->required();
  calibrate.add_option("--out", request.out, "The platform file to write")->type_name("FILE")->required();
  calibrate
      .add_option("--runtimes-out", request.runtimes_out, "Writes NAME.json there for each runtime that was fitted")
      ->type_name("FOLDER");
  calibrate.add_flag("--afresh", request.afresh, "First forgets what earlier calibrations wrote into the platform");
  add_table_command(app, "validate", request);
}

/// The command that a word names, in any case.
std::string command_named(const CLI::App& app, std::string_view word) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return std::string(names[choose_name(word, names, "command", "")]);
}

/// "prefill and train", or nothing.
std::string commands_with(std::string_view word) {
  std::vector<std::string> names;
  for (const Command command : all_of_enum<Command>()) {
    if (find_flag(command, word) != nullptr) names.emplace_back(name_of(command));
  }
  return listed(names, "and");
}

/// Where `command` has another name for much the same thing.
std::optional<std::string> counterpart_of(std::string_view flag, const CLI::App& command) {
  for (const auto& [one, other] :
       {std::pair("--seq-length", "--kv-length"), std::pair("--batch-size", "--global-batch-size")}) {
    const char* counterpart = flag == one ? other : one;
    if ((flag == one || flag == other) && command.get_option_no_throw(counterpart) != nullptr)
      return fmt::format("did you mean {}?", counterpart);
  }
  return std::nullopt;
}

[[noreturn]] void refuse_flag(const CLI::App& command, const std::string& flag) {
  const std::string help = fmt::format("see overlapsim {} --help", command.get_name());
  if (const std::string others = commands_with(flag); !others.empty())
    throw InputError(flag, fmt::format("it is a flag of {}, not of {}", others, command.get_name()),
                     counterpart_of(flag, command).value_or(help));
  std::vector<std::string_view> known;
  for (const CLI::Option* option : command.get_options()) {
    known.insert(known.end(), option->get_lnames().begin(), option->get_lnames().end());
  }
  if (takes_launch_scripts(command.get_name())) std::ranges::copy(inert_flag_names(), std::back_inserter(known));
  const auto nearest =
      nearest_name(std::string_view(flag).substr(std::min(flag.find_first_not_of('-'), flag.size())), known);
  throw InputError(flag, fmt::format("{} has no such flag", command.get_name()),
                   nearest ? fmt::format("did you mean --{}?", known[*nearest]) : help);
}

void refuse_extras(const CLI::App& command) {
  const std::vector<std::string> extras = command.remaining();
  if (extras.empty()) return;
  const std::string word = extras.front().substr(0, extras.front().find('='));
  if (word.starts_with('-')) refuse_flag(command, word);
  const bool is_swept = command.get_option_no_throw("--resume") != nullptr;
  throw InputError(in_quotes(extras.front()), "this word belongs to no flag",
                   is_swept ? "join a flag's values with commas, and no spaces"
                            : fmt::format("see overlapsim {} --help", command.get_name()));
}

/// A list that the flag itself refuses was meant for `sweep`.
void refuse_list(const TypedFlag& typed, std::string_view command) {
  const auto has = [&](std::string_view part) { return contains(typed.value, part); };
  if (typed.flag->takes_list() || typed.flag->has_name("--overlap") || (!has(",") && (!has("..") || has("/")))) return;
  try {
    Request scratch;
    typed.flag->apply(scratch, typed.value, typed.flag->first_name());
  } catch (const InputError&) {
    throw InputError(typed.flag->first_name(),
                     fmt::format("it takes one value, and {} is not one", in_quotes(typed.value)),
                     fmt::format("to try several, run overlapsim sweep {}; a number has no commas", command));
  }
}

/// Those of files come first.
std::vector<TypedFlag> typed_flags(const CLI::App& command, const FlagOfOption& flags, const Configs& configs) {
  const auto from_files = std::ranges::count_if(
      configs.flags, [&](const ConfigEntry& entry) { return flags.contains(command.get_option_no_throw(entry.flag)); });
  std::vector<TypedFlag> typed;
  std::map<const CLI::Option*, std::size_t> seen;
  for (const CLI::Option* option : command.parse_order()) {
    const auto found = flags.find(option);
    if (found == flags.end()) continue;
    const Flag& flag = *found->second;
    const std::string& value = option->results().at(seen[option]++);
    if (value.starts_with("--")) throw InputError(flag.first_name(), fmt::format("it needs a value ({})", flag.value));
    typed.push_back({&flag, value, std::ssize(typed) < from_files});
  }
  return typed;
}

/// Each option that it adds takes one word, and stands under `heading` in the help.
auto adder_of_values(CLI::App& command, const char* heading) {
  return [&command, heading](const std::string& flag, auto& value, const std::string& form, const std::string& help) {
    command.add_option(flag, value, help)->type_name(form)->group(heading)->allow_extra_args(false);
  };
}

void add_view_options(CLI::App& command, ViewRequest& request) {
  const auto add = adder_of_values(command, "Rows to show");
  add("--top", request.top, "N", "In each table of the report (12)");
  add("--max", request.most, "COLUMN=X", "Only those within it, such as step_ms=25 or peak_bytes=70GB; may repeat");
  add("--min", request.least, "COLUMN=X", "Only those that reach it, such as tokens_per_s=1000; may repeat");
}

void add_sweep_options(CLI::App& command, SweepRequest& request) {
  const auto add = adder_of_values(command, "Sweep");
  add("--toggle", request.toggles, "SWITCH", "Runs with and without a switch, such as sequence-parallel; may repeat");
  add("--jobs", request.jobs, "N", "Worker processes (one for each core)");
  add("--out", request.out, "FILE.csv", "Appends each row as it finishes");
  add("--shard", request.shard, "I/N", "One of N shares of the rows, from 0 (from mpirun or Slurm; else all)");
  command.add_flag("--resume", request.resumes, "Runs only the rows that the --out file lacks")->group("Sweep");
  add_view_options(command, request.view);
  command.footer(help_of("sweep").footer());
}

struct StudyFormatter : CLI::Formatter {
  std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
    return fmt::format("Usage: {} COMMAND [its flags, --html, --json and --config among them]\n", name);
  }
};

class Parser {
 public:
  explicit Parser(Configs& configs) : configs_(configs) {
    app_.set_version_flag("--version", "overlapsim " OVERLAPSIM_VERSION);
    app_.get_formatter()->column_width(34);
    app_.footer(help_of("").footer());
    app_.require_subcommand(1);
    add_scenario_commands();
    add_studies();
    add_table_commands(app_, tables_);
    add_output_options(add_command(app_, "list"), list_.output);
  }

  Invocation parse(std::vector<std::string> arguments) {
    if (arguments.empty()) arguments = {"--help"};
    if (arguments.front() == "help") {
      arguments.erase(arguments.begin());
      arguments.emplace_back("--help");
    }
    if (!arguments.front().starts_with('-')) arguments.front() = command_named(app_, arguments.front());
    const std::string study = take_study(arguments);
    const std::string name = arguments.front();
    for (const Command command : all_of_enum<Command>()) {
      if (name == name_of(command)) add_flags(*app_.get_subcommand(name), command, flags_);
    }
    if (study == "sweep") add_sweep_options(*app_.get_subcommand(name), sweep_);
    if (!name.starts_with('-') && name != "whatif" && name != "sweep")
      expand_config_files(*app_.get_subcommand(name), arguments);
    if (takes_launch_scripts(name)) {
      request_.scenario.warnings = remove_inert_flags(arguments, [&](const std::string& flag) {
        return app_.get_subcommand(name)->get_option_no_throw(flag) != nullptr;
      });
    }

    try {
      std::ranges::reverse(arguments);  // As CLI11 takes them.
      app_.parse(arguments);
    } catch (const CLI::CallForVersion& version) {
      return fmt::format("{}\n", version.what());
    } catch (const CLI::CallForHelp&) {
      return app_.help();
    } catch (const CLI::ParseError& error) {
      if (name.starts_with('-')) throw InputError(name, "a command comes first", "see overlapsim --help");
      throw InputError("", error.what(), fmt::format("see overlapsim {} --help", name));
    }
    return invocation_of(*app_.get_subcommands().front(), study);
  }

 private:
  void add_scenario_commands() {
    for (const Command command : all_of_enum<Command>()) add_command(app_, name_of(command));
    const auto& kinds = EnumNames<OpKind>::names;
    app_.get_subcommand("op")
        ->add_option("KIND", operand_, listed(std::vector<std::string>(kinds.begin(), kinds.end())))
        ->required();
    app_.get_subcommand("run")
        ->add_option("PATH", operand_, "A graph file, or a folder or prefix of .et files")
        ->required();
    app_.get_subcommand("replay")
        ->add_option("PATH", request_.scenario.replay.paths, "PyTorch or Ascend profiler traces, or folders of them")
        ->required();
  }

  void add_studies() {
    // These two parse nothing but --help, since the command after them takes their place.
    const auto before_a_command = std::make_shared<StudyFormatter>();
    add_command(app_, "whatif").formatter(before_a_command);
    add_sweep_options(*add_command(app_, "sweep").formatter(before_a_command), sweep_);
    CLI::App& merge = add_command(app_, "merge");
    merge.add_option("CSV", merge_.files, "Files that sweep --out wrote")->required();
    merge.add_option("--out", merge_.out, "Writes all their rows into one")->type_name("FILE.csv");
    add_view_options(merge, merge_.view);
    add_output_options(merge, merge_.output);
  }

  /// Their flags go before the first one that was typed, and so after any operand.
  void expand_config_files(CLI::App& command, std::vector<std::string>& arguments) {
    command.add_option("--config")->description(std::string(config_help))->type_name("FILE");
    configs_.files = take_config_files(arguments);
    configs_.flags = config_flags(command, configs_.files, arguments);
    const std::vector<std::string> words = configs_.words();
    const auto first_flag =
        std::ranges::find_if(arguments, [](const std::string& word) { return word.starts_with("--"); });
    arguments.insert(first_flag, words.begin(), words.end());
  }

  /// Removes `whatif` or `sweep` from before the command that it studies, and returns it.
  static std::string take_study(std::vector<std::string>& arguments) {
    std::string study = arguments.front();
    if (study != "whatif" && study != "sweep") return {};
    if (arguments.size() == 1) arguments.emplace_back("--help");
    if (arguments[1] == "--help" || arguments[1] == "-h") return {};
    arguments.erase(arguments.begin());
    if (arguments.front().starts_with('-'))
      throw InputError(study, "a command comes before any flag", fmt::format("see overlapsim {} --help", study));
    arguments.front() = name_of(parse_enum<Command>(arguments.front(), study));
    return study;
  }

  Invocation invocation_of(const CLI::App& command, std::string_view study) {
    refuse_extras(command);
    const std::string& name = command.get_name();
    if (name == "list") return list_;
    if (name == "merge") return merge_;
    tables_.fits = name == "calibrate";
    if (tables_.fits || name == "validate") return tables_;

    Scenario& scenario = request_.scenario;
    scenario.command = parse_enum<Command>(name, "");
    if (scenario.command == Command::op) scenario.op.kind = parse_enum<OpKind>(operand_, "op");
    if (scenario.command == Command::run) scenario.path = operand_;
    const std::vector<TypedFlag> typed = typed_flags(command, flags_, configs_);
    if (study == "sweep") {
      for (const TypedFlag& each : typed) {
        if (each.flag->is_about_output()) {
          each.flag->apply(request_, each.value, each.flag->first_name());
        } else {
          sweep_.flags.push_back(each);
        }
      }
      sweep_.base = request_;
      return sweep_;
    }
    for (const TypedFlag& each : typed) refuse_list(each, name);
    Request request = with_flags(request_, typed);
    request.is_what_if = study == "whatif";
    if (request.is_what_if && (request.trace || request.ops)) {
      throw InputError(request.trace ? "--trace" : "--ops", "it describes one run, and whatif makes many",
                       "run the command without whatif, with the flags of the row that you want");
    }
    return request;
  }

  CLI::App app_{std::string(help_of("").summary), "overlapsim"};
  Configs& configs_;
  FlagOfOption flags_;
  std::string operand_;
  Request request_;
  SweepRequest sweep_;
  MergeRequest merge_;
  TableRequest tables_;
  ListRequest list_;
};

}  // namespace

Invocation parse_command_line(std::vector<std::string> arguments, Configs& configs) {
  return Parser(configs).parse(std::move(arguments));
}

}  // namespace overlapsim
