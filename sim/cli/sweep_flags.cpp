#include "sim/cli/sweep_flags.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/core.h>

#include "sim/core/limits.hpp"
#include "sim/study/input_files.hpp"
#include "sim/study/job.hpp"
#include "sim/sweep/layouts.hpp"

namespace overlapsim {
namespace {

/// A flag's place on the command line, and the values that it takes in turn.
struct Slot {
  const Flag* flag = nullptr;
  std::string prefix;  // "comm=" of `--scale comm=0,1`.
  Texts values;
  std::string column;  // Empty unless it is swept.
  bool is_toggle = false;
  bool is_from_a_file = false;

  std::string_view name() const { return flag->first_name(); }

  /// With this flag alone.
  Request applied_to(Request request, const std::string& value) const {
    flag->apply(request, prefix + value, name());
    return request;
  }

  void add_to(std::vector<TypedFlag>& flags, const std::string& value) const {
    if (!is_toggle || value == "true") flags.push_back({flag, prefix + value});
  }
};

std::string column_of(const Flag& flag) {
  std::string name(flag.first_name().substr(2));
  std::ranges::replace(name, '-', '_');
  return name;
}

/// One whose own value is a list is swept over bracketed lists: `[2,6],[4,4]`.
Texts lists_in(const std::string& value, const Flag& flag) {
  if (value.find("],[") == std::string::npos && value.find("], [") == std::string::npos) return {value};
  Texts lists = values_in(value, flag.first_name());
  if (flag.value.ends_with("LIST")) return lists;
  for (std::string& list : lists) std::erase_if(list, [](char each) { return each == '[' || each == ']'; });
  return lists;
}

Slot slot_of(const TypedFlag& typed) {
  const Flag& flag = *typed.flag;
  const std::string_view name = flag.first_name();
  Slot slot{.flag = &flag, .values = {typed.value}, .is_from_a_file = typed.is_from_a_file};
  if (flag.value.empty() || flag.takes_words) return slot;
  const std::size_t equals = name == "--set"     ? typed.value.find('=')
                             : name == "--scale" ? typed.value.rfind('=')
                                                 : std::string::npos;
  if (equals != std::string::npos) slot.prefix = typed.value.substr(0, equals + 1);
  const std::string text = typed.value.substr(slot.prefix.size());
  slot.values = flag.takes_list() ? lists_in(text, flag) : values_in(text, name);
  if (slot.values == Texts{text}) return slot;
  const std::string subject = typed.value.substr(0, equals);
  slot.column = slot.prefix.empty() ? column_of(flag) : name == "--set" ? subject : "scale_" + subject;
  return slot;
}

Slot toggle_of(Command command, std::string_view name) {
  const Flag* flag =
      find_flag(command, fmt::format("--{}", name.substr(std::min(name.find_first_not_of('-'), name.size()))));
  if (flag == nullptr || !flag->value.empty() || flag->is_about_output())
    throw InputError("--toggle", fmt::format("{} has no switch {} to sweep", name_of(command), in_quotes(name)),
                     "write --toggle sequence-parallel, say");
  return {flag, "", {"false", "true"}, column_of(*flag), true};
}

/// What a slot sets. Several flags can set one field of the platform.
std::string subject_of(const Slot& slot, const Request& base) {
  const std::vector<Setting> settings = slot.applied_to(base, slot.values.front()).scenario.settings;
  return settings.empty() ? std::string(slot.name()) + slot.prefix : settings.front().path;
}

/// What is typed wins over a file, also where one of them is swept.
std::vector<Slot> without_overridden(std::vector<Slot> slots, const Request& base) {
  std::set<std::string> typed;
  std::set<std::string> typed_and_swept;
  for (const Slot& slot : slots) {
    if (slot.is_from_a_file) continue;
    typed.insert(subject_of(slot, base));
    if (!slot.column.empty()) typed_and_swept.insert(subject_of(slot, base));
  }
  std::erase_if(slots, [&](const Slot& slot) {
    return slot.is_from_a_file && (slot.column.empty() ? typed_and_swept : typed).contains(subject_of(slot, base));
  });
  return slots;
}

void require_sweepable(const Slot& slot, const std::vector<Slot>& all, const Request& base) {
  for (const std::string& value : slot.values) {
    if (const Request request = slot.applied_to(base, value); request.trace || request.ops)
      throw InputError(slot.name(), "it describes one run, and sweep makes many",
                       "run the command without sweep, with the flags of the row that you want");
  }
  if (slot.column.empty()) return;
  for (const Slot& other : all) {
    if (&other != &slot && subject_of(other, base) == subject_of(slot, base))
      throw InputError(slot.name(), fmt::format("it is swept, and {} sets it again", other.name()), "give it once");
  }
}

/// With the swept slots at `values`.
Scenario scenario_at(const Request& base, const std::vector<Slot>& slots, const Texts& values) {
  std::vector<TypedFlag> chosen;
  auto value = values.begin();
  for (const Slot& slot : slots) slot.add_to(chosen, slot.column.empty() ? slot.values.front() : *value++);
  return with_flags(base, chosen).scenario;
}

void add_axes(const std::vector<Slot>& slots, std::vector<SweepAxis>& axes) {
  for (const Slot& slot : slots) {
    if (slot.column.empty() || slot.values.empty()) continue;
    SweepAxis& axis = axes.emplace_back(SweepAxis{{slot.column}});
    for (const std::string& value : slot.values) axis.points.push_back({value});
  }
}

/// Each combination of the model's flags that makes a model. Throws InputError if none does.
std::vector<Model> models_of(const Request& base, std::vector<Slot> slots) {
  constexpr std::int64_t most_models = 1000;
  for (Slot& slot : slots) {
    if (slot.applied_to(base, slot.values.back()).scenario.model == base.scenario.model) slot.column.clear();
  }
  std::vector<SweepAxis> axes;
  add_axes(slots, axes);
  const Grid sources(std::move(axes));
  if (sources.size() > most_models)
    throw InputError("--devices", fmt::format("it finds layouts for {} models at most", with_commas(most_models)),
                     "give --tp, --pp and --dp instead");
  std::vector<Model> models;
  for (std::int64_t index = 0; index < sources.size(); ++index) {
    try {
      Warnings of_no_interest;
      models.push_back(model_of(scenario_at(base, slots, sources.at(index)), of_no_interest));
    } catch (const InputError&) {
      if (models.empty() && index + 1 == sources.size()) throw;
    }
  }
  return models;
}

/// A mistyped name is no combination, and would waste the sweep. Settings need to suit only one of the platforms.
void require_known_names(const Request& base, const std::vector<Slot>& slots) {
  constexpr std::ptrdiff_t most_tried = 32;  // A longer list is a range, whose values are alike.
  Texts platforms{base.scenario.platform};
  for (const Slot& slot : slots) {
    Warnings of_no_interest;
    if (slot.name() == "--platform") platforms = slot.values;
    if (slot.name() != "--model") continue;
    for (const std::string& model : slot.values) load_model({model}, of_no_interest);
  }
  for (const std::string& platform : platforms) require_settable(platform, {});

  std::vector<Setting> settings;  // Those before, at their first values, which may add a level.
  for (const Slot& slot : slots) {
    const auto setting_at = [&](const std::string& value) { return slot.applied_to(base, value).scenario.settings; };
    if (setting_at(slot.values.front()).empty()) continue;
    settings.emplace_back();
    for (const std::string& value : slot.values | std::views::take(most_tried)) {
      settings.back() = setting_at(value).front();
      for (const std::string& platform : platforms) {
        try {
          require_settable(platform, settings);
          break;
        } catch (const InputError&) {
          if (platform == platforms.back()) throw;
        }
      }
    }
    settings.back() = setting_at(slot.values.front()).front();
  }
}

SweepInputs inputs_of(const Request& base, const std::vector<Slot>& slots) {
  SweepInputs inputs;
  const auto add_files = [&](const Scenario& scenario) {
    for (const std::filesystem::path& path : input_files(scenario)) inputs.add_file(path);
  };
  add_files(base.scenario);
  inputs.add_word(std::string(name_of(base.scenario.op.kind)));
  for (const Slot& slot : slots) {
    inputs.add_word(std::string(slot.name()) + slot.prefix);
    for (const std::string& value : slot.values) {
      inputs.add_word(value);
      if (slot.name() == "--model" || slot.name() == "--platform" || slot.name() == "--runtime")
        add_files(slot.applied_to({}, value).scenario);
    }
  }
  return inputs;
}

/// Replaces `--devices` and the sizes that it is shared out among by slots that change together, at the front.
std::optional<SweepAxis> take_layouts(const Request& base, std::vector<Slot>& slots) {
  const auto named = [](std::string_view name) { return [=](const Slot& slot) { return slot.name() == name; }; };
  if (std::ranges::none_of(slots, named("--devices"))) return std::nullopt;
  const auto take = [&](std::string_view name) {
    std::vector<std::int64_t> sizes;
    for (const Slot& slot : slots) {
      if (!named(name)(slot)) continue;
      sizes.clear();
      for (const std::string& value : slot.values) sizes.push_back(parse_integer(value, 1, limits::ranks, name));
    }
    std::erase_if(slots, named(name));
    return sizes;
  };
  const LayoutChoices choices{take("--devices"), take("--tp"), take("--pp"),     take("--dp"),
                              take("--ep"),      take("--cp"), take("--ulysses")};
  SweepAxis axis = layouts_for(choices, models_of(base, slots), base.scenario.command == Command::train);
  for (std::size_t i = 0; i < axis.columns.size(); ++i)
    slots.insert(slots.begin() + static_cast<std::ptrdiff_t>(i),
                 {.flag = find_flag(base.scenario.command, "--" + axis.columns[i]), .column = axis.columns[i]});
  return axis;
}

}  // namespace

Sweep sweep_of(const Request& base, const std::vector<TypedFlag>& flags, const std::vector<std::string>& toggles) {
  std::vector<Slot> slots(flags.size());
  std::ranges::transform(flags, slots.begin(), slot_of);
  for (const std::string& names : toggles) {
    for (const std::string& name : values_in(names, "--toggle"))
      slots.push_back(toggle_of(base.scenario.command, name));
  }
  slots = without_overridden(std::move(slots), base);
  for (const Slot& slot : slots) require_sweepable(slot, slots, base);
  SweepInputs inputs = inputs_of(base, slots);
  require_known_names(base, slots);

  std::vector<SweepAxis> axes;
  if (std::optional<SweepAxis> layouts = take_layouts(base, slots)) axes.push_back(*std::move(layouts));
  add_axes(slots, axes);
  Sweep sweep{Grid(std::move(axes)), std::move(inputs)};
  sweep.format = {sweep.grid.columns(),
                  fmt::format("{}-{:016x}-{}", name_of(base.scenario.command), sweep.inputs.hash(), sweep.grid.size())};
  sweep.scenario_of = [base, slots](const Texts& values) { return scenario_at(base, slots, values); };
  return sweep;
}

}  // namespace overlapsim
