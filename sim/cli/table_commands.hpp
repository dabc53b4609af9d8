#pragma once

/// `calibrate` and `validate`, which read the same tables.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "sim/cli/console.hpp"

namespace overlapsim {

struct TableRequest {
  bool fits = false;
  std::vector<std::filesystem::path> tables;
  std::optional<std::string> platform;
  std::vector<std::string> settings;
  std::optional<std::string> runtime;
  std::vector<std::string> only;
  std::vector<std::string> leave_out;
  std::optional<std::string> by;
  std::filesystem::path out;
  std::optional<std::string> runtimes_out;
  bool afresh = false;
  Output output;
};

/// Returns the exit status. Throws InputError.
int carry_out(const TableRequest& request, const Console& console);

}  // namespace overlapsim
