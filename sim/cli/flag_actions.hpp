#pragma once

/// The things that a flag can do to a request. A field is named by a pointer to its member, wherever that sits.

#include <tuple>

#include "sim/cli/flags.hpp"
#include "sim/core/limits.hpp"

namespace overlapsim::flag_actions {

using Apply = Flag::Apply;
using Text = std::string_view;

inline const std::vector<Command> model_commands{Command::decode, Command::prefill, Command::generate, Command::train};
inline const std::vector<Command> model_and_op{Command::decode, Command::prefill, Command::generate, Command::train,
                                               Command::op};
inline const std::vector<Command> every_command{Command::decode, Command::prefill, Command::generate, Command::train,
                                                Command::op,     Command::run,     Command::replay};

template <class Owner, class Value>
Value& field_of(Request& request, Value Owner::*field) {
  Scenario& scenario = request.scenario;
  const auto owners =
      std::tie(request, request.output, scenario, scenario.model, scenario.op, scenario.parallelism, scenario.training,
               scenario.training.recomputation, scenario.training.state, scenario.codec, scenario.replay);
  return std::get<Owner&>(owners).*field;
}

Apply count(auto field, std::int64_t most = limits::dimension) {
  return
      [=](Request& request, Text value, Text name) { field_of(request, field) = parse_integer(value, 1, most, name); };
}

Apply number(auto field) {
  return [=](Request& request, Text value, Text name) { field_of(request, field) = parse_number(value, name); };
}

template <class Enum>
Apply choice(auto field) {
  return [=](Request& request, Text value, Text name) { field_of(request, field) = parse_enum<Enum>(value, name); };
}

Apply text(auto field) {
  return [=](Request& request, Text value, Text name) {
    if (value.empty()) throw InputError(name, "its value is empty");
    field_of(request, field) = std::string(value);
  };
}

template <class State = bool>
Apply set_to(auto field, State state = true) {
  return [=](Request& request, Text /*value*/, Text /*name*/) { field_of(request, field) = state; };
}

}  // namespace overlapsim::flag_actions
