#include "sim/cli/config_flags.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include <CLI/App.hpp>
#include <fmt/format.h>

#include "sim/core/error.hpp"
#include "sim/core/text.hpp"

namespace overlapsim {
namespace {

/// As its help tells users.
bool may_repeat(const CLI::Option& option) { return option.get_description().ends_with("; may repeat"); }

bool is_on(const ConfigEntry& entry) {
  constexpr auto words = std::to_array<std::string_view>({"true", "false", "yes", "no", "on", "off", "1", "0"});
  const std::string value = fmt::to_string(fmt::join(entry.values, " "));
  const auto* const found = std::ranges::find_if(words, [&](std::string_view word) { return same_name(word, value); });
  if (!entry.values.empty() && found == words.end())
    throw InputError(entry.place, fmt::format("{} is a switch, and takes no {}", entry.flag, in_quotes(value)),
                     "write true or false");
  return entry.values.empty() || (found - words.begin()) % 2 == 0;
}

/// `option` is null for a launch script's flag, and for a mistake.
void add_flags_of(const ConfigEntry& entry, const CLI::Option* option, std::vector<ConfigEntry>& flags) {
  const auto add = [&](std::vector<std::string> values) {
    flags.push_back({entry.flag, std::move(values), entry.place});
  };
  const bool is_truth =
      entry.values == std::vector<std::string>{"true"} || entry.values == std::vector<std::string>{"false"};
  if (option != nullptr ? option->get_expected_max() == 0 : is_truth || entry.values.empty()) {
    if (is_on(entry)) add({});
  } else if (option == nullptr || option->get_allow_extra_args() || (entry.is_list && may_repeat(*option))) {
    for (const std::string& value : entry.values) add({value});
  } else if (entry.values.empty()) {
    throw InputError(entry.place, fmt::format("{} needs a value ({})", entry.flag, option->get_type_name()));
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

}  // namespace overlapsim
