#include "sim/cli/config_flags.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include <CLI/App.hpp>
#include <fmt/format.h>

#include "sim/cli/inert_flags.hpp"
#include "sim/core/error.hpp"
#include "sim/core/text.hpp"

namespace overlapsim {
namespace {

bool may_repeat(const CLI::Option& option) {
  constexpr auto names =
      std::to_array<std::string_view>({"set", "scale", "comm-kernel", "only", "leave-out", "toggle", "max", "min"});
  return std::ranges::count(names, option.get_single_name()) > 0;
}

/// What the entry says of a switch, unless it has some other value.
std::optional<bool> truth_of(const ConfigEntry& entry) {
  constexpr auto words = std::to_array<std::string_view>({"true", "false", "yes", "no", "on", "off", "1", "0"});
  const std::string value = entry.values.empty() ? "true" : fmt::to_string(fmt::join(entry.values, " "));
  const auto* const found = std::ranges::find_if(words, [&](std::string_view word) { return same_name(word, value); });
  return found != words.end() ? std::optional((found - words.begin()) % 2 == 0) : std::nullopt;
}

/// `option` is null for a flag of a launch script that changes nothing, and for a mistake.
void add_flags_of(const ConfigEntry& entry, const CLI::Option* option, std::vector<ConfigEntry>& flags) {
  const std::string name = option != nullptr ? "--" + option->get_single_name() : entry.flag;
  const auto add = [&](std::vector<std::string> values) { flags.push_back({name, std::move(values), entry.place}); };
  if (option != nullptr ? option->get_expected_max() == 0 : is_inert_switch(name)) {
    const std::optional<bool> truth = truth_of(entry);
    if (!truth)
      throw InputError(entry.place,
                       fmt::format("{} is a switch, and takes no {}", name, in_quotes(entry.values.front())),
                       "write true or false");
    if (*truth) add({});
  } else if (option == nullptr) {
    add(entry.values);
  } else if (entry.values.empty()) {
    throw InputError(entry.place, fmt::format("{} needs a value ({})", name, option->get_type_name()));
  } else if (option->get_allow_extra_args() || (entry.is_list && may_repeat(*option))) {
    for (const std::string& value : entry.values) add({value});
  } else {
    add({fmt::to_string(fmt::join(entry.values, entry.is_list ? "," : " "))});
  }
}

}  // namespace

std::vector<std::filesystem::path> take_config_files(std::vector<std::string>& arguments) {
  std::vector<std::filesystem::path> files;
  std::vector<std::string> others;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (word->starts_with("--config=")) {
      files.emplace_back(word->substr(word->find('=') + 1));
    } else if (*word != "--config") {
      others.push_back(*word);
    } else if (++word != arguments.end() && !word->starts_with("--")) {
      files.emplace_back(*word);
    } else {
      throw InputError("--config", "it needs a value (FILE)");
    }
  }
  arguments = std::move(others);
  return files;
}

std::vector<ConfigEntry> config_flags(const CLI::App& command, const std::vector<std::filesystem::path>& files,
                                      const std::vector<std::string>& typed) {
  std::set<const CLI::Option*> given_later;
  for (const std::string& word : typed) {
    if (word.starts_with("--")) given_later.insert(command.get_option_no_throw(word.substr(0, word.find('='))));
  }
  std::vector<ConfigEntry> flags;
  for (const std::filesystem::path& file : std::views::reverse(files)) {
    std::vector<ConfigEntry> own;
    std::set<const CLI::Option*> given_here;
    for (const ConfigEntry& entry : read_config_file(file)) {
      if (entry.flag == "--config")
        throw InputError(entry.place, "one such file cannot name another", "give --config twice");
      const CLI::Option* option = command.get_option_no_throw(entry.flag);
      given_here.insert(option);
      if (option == nullptr || may_repeat(*option) || !given_later.contains(option)) add_flags_of(entry, option, own);
    }
    given_later.merge(given_here);
    flags.insert(flags.begin(), own.begin(), own.end());
  }
  return flags;
}

std::string place_in_files(std::string_view message, const std::vector<ConfigEntry>& flags) {
  const std::string_view subject = message.substr(0, message.find(": "));
  for (const ConfigEntry& entry : std::views::reverse(flags)) {
    // A flag that may repeat is named with the start of its value, or with all of it.
    const std::string whole = fmt::format("{} {}", entry.flag, fmt::join(entry.values, " "));
    if (subject == entry.flag || whole == subject || whole.starts_with(fmt::format("{}=", subject)))
      return entry.place + ": ";
  }
  return {};
}

}  // namespace overlapsim
