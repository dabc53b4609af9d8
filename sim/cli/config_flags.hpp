#pragma once

/// Puts the flags of `--config` files on a command line.

#include <filesystem>
#include <string>
#include <vector>

#include "sim/cli/config_file.hpp"

namespace CLI {
class App;
}

namespace overlapsim {

/// Takes each `--config FILE` out of `arguments`. Throws InputError.
std::vector<std::filesystem::path> take_config_files(std::vector<std::string>& arguments);

/// The entries of `files` for `command`, each under its first name and with one value or none, less those that `typed`
/// or a later file gives again. Flags that may repeat add up. Throws InputError.
std::vector<ConfigEntry> config_flags(const CLI::App& command, const std::vector<std::filesystem::path>& files,
                                      const std::vector<std::string>& typed);

/// "job.flags: line 3: " for an error that starts with one of `flags`, or else nothing.
std::string place_in_files(std::string_view message, const std::vector<ConfigEntry>& flags);

}  // namespace overlapsim
