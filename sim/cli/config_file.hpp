#pragma once

/// The flags in a `--config` file, before anything is known of what they mean.

#include <filesystem>
#include <string>
#include <vector>

namespace overlapsim {

struct ConfigEntry {
  std::string flag;                 // In lower case, with its dashes.
  std::vector<std::string> values;  // None for a switch that stands alone.
  std::string place;                // "run.flags: line 3"
  bool is_list = false;             // A JSON array: its values are items, and not the words of one value.
};

/// A JSON object if the name ends in `.json`, and otherwise flags as a shell script has them, or `name = value` lines.
/// Throws InputError.
std::vector<ConfigEntry> read_config_file(const std::filesystem::path& path);

/// What the files of one command line came to.
struct Configs {
  std::vector<std::filesystem::path> files;
  std::vector<ConfigEntry> flags;

  /// As they would be typed.
  std::vector<std::string> words() const;
};

}  // namespace overlapsim
