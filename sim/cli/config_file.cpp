#include "sim/cli/config_file.hpp"

#include <algorithm>
#include <sstream>

#include <boost/tokenizer.hpp>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "sim/core/error.hpp"
#include "sim/core/files.hpp"
#include "sim/core/json_input.hpp"
#include "sim/core/text.hpp"

namespace overlapsim {
namespace {

constexpr std::int64_t most_bytes = 1 << 20;

std::string flag_named(std::string_view name) {
  std::string flag = lowercase(name.substr(std::min(name.find_first_not_of('-'), name.size())));
  std::ranges::replace(flag, '_', '-');
  return "--" + flag;
}

std::string value_of(const JsonNode& node) {
  if (node.is_object() || node.is_array()) node.fail("it is nested too deep", "give a number, a text, true or false");
  return node.is_text() ? node.text() : node.raw().dump();
}

std::vector<ConfigEntry> entries_in_json(const JsonNode& file) {
  std::vector<ConfigEntry> entries;
  for (const std::string& key : file.keys()) {
    const std::optional<JsonNode> node = file.find(key);
    if (!node) continue;
    if (same_name(key, "version")) {
      file.require_version(1);
      continue;
    }
    ConfigEntry& entry =
        entries.emplace_back(ConfigEntry{flag_named(key), {}, node->place(), node->is_array() || node->is_object()});
    if (node->is_object()) {
      for (const std::string& name : node->keys()) entry.values.push_back(name + '=' + value_of(node->at(name)));
    } else {
      std::ranges::transform(node->is_array() ? node->items() : std::vector{*node}, std::back_inserter(entry.values),
                             value_of);
    }
  }
  return entries;
}

/// Split at spaces outside quotes, up to a comment, and without the backslash that continues a shell's line.
std::vector<std::string> words_in(const std::string& line) {
  std::vector<std::string> words;
  for (const std::string& word : boost::tokenizer(line, boost::escaped_list_separator<char>("", " \t\r", "\"'"))) {
    if (word.starts_with('#')) break;
    if (!word.empty() && word != "\\") words.push_back(word);
  }
  return words;
}

void add_line(std::string line, const std::string& place, std::vector<ConfigEntry>& entries) {
  const std::string_view start = trimmed(line);
  if (start.empty() || start.starts_with('#')) return;
  if (start.starts_with('{')) throw InputError(place, "this looks like JSON", "end the file's name in .json");
  if (!start.starts_with('-')) {
    const std::size_t end = std::min(start.find_first_of("=: \t"), start.size());
    std::string_view rest = trimmed(start.substr(end));
    if (rest.starts_with('=') || rest.starts_with(':')) rest.remove_prefix(1);
    line = fmt::format("--{} {}", start.substr(0, end), rest);
  }
  const std::size_t known = entries.size();
  for (const std::string& word : words_in(line)) {
    if (word.starts_with("--")) {
      const std::size_t equals = word.find('=');
      entries.push_back({flag_named(word.substr(0, equals)), {}, place});
      if (equals != std::string::npos) entries.back().values.push_back(word.substr(equals + 1));
    } else if (entries.size() > known) {
      entries.back().values.push_back(word);
    } else {
      throw InputError(place, in_quotes(word) + " is no flag", "write one such as --tp 8, or tp = 8");
    }
  }
}

}  // namespace

std::vector<ConfigEntry> read_config_file(const std::filesystem::path& path) {
  std::string text = read_file(path, most_bytes);
  if (lowercase(path.extension().string()) == ".json") return entries_in_json(JsonNode::parse(text, path.string()));
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::istringstream lines(text);
  std::vector<ConfigEntry> entries;
  int number = 0;
  for (std::string line; std::getline(lines, line);)
    add_line(line, fmt::format("{}: line {}", path.string(), ++number), entries);
  return entries;
}

}  // namespace overlapsim
