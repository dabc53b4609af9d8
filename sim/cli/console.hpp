#pragma once

/// Where a command's answer goes: standard output, and a page if one is asked for.

#include <chrono>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "sim/cli/config_file.hpp"
#include "sim/cli/screen.hpp"
#include "sim/report/document.hpp"

namespace overlapsim {

/// The flags that every command has.
struct Output {
  bool json = false;
  std::optional<std::filesystem::path> html;
};

struct Console {
  std::ostream& out;
  std::ostream& err;
  Screen screen;
  std::vector<std::string> arguments;
  Configs configs;

  /// To be called before the work, which may take hours. Each of `outputs` is a flag and its file. Throws InputError
  /// if one has no folder, or would overwrite an input or another output.
  void require_places(const std::vector<std::pair<std::string_view, std::optional<std::filesystem::path>>>& outputs,
                      std::vector<std::filesystem::path> inputs) const;

  /// A line for a report, or nothing.
  std::string flags_from_files() const;

  /// Writes the page, then prints the JSON or else the document, with `closing` sentences about other files.
  void deliver(const Output& output, const Document& document, const std::function<std::string()>& json,
               std::vector<std::string> closing = {}) const;
};

/// One line of standard error, redrawn a few times a second and erased at the end. Nothing but a terminal gets it.
class ProgressLine {
 public:
  explicit ProgressLine(const Console& console) : console_(console) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  /// `text` is asked only when it is time to draw, and is given the time since the start.
  void update(double share, const std::function<std::string(std::chrono::duration<double>)>& text);
  void erase();

 private:
  using Clock = std::chrono::steady_clock;

  const Console& console_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_ = start_;
  bool is_drawn_ = false;
};

/// "120 of 240, 3 s left". `fresh` of the rows that are `done` took `elapsed`.
std::string rows_left_text(std::int64_t done, std::int64_t fresh, std::int64_t total,
                           std::chrono::duration<double> elapsed);

}  // namespace overlapsim
