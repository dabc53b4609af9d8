#include "sim/cli/console.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <ostream>
#include <utility>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include "sim/core/error.hpp"
#include "sim/core/files.hpp"
#include "sim/report/html.hpp"
#include "sim/report/terminal.hpp"

namespace overlapsim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view erase_line = "\r\x1b[K";

/// As they could be pasted into a shell, each after a space.
std::string shell_text(const std::vector<std::string>& arguments) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_=+.,:/@%").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  std::string text;
  for (const std::string& word : arguments) {
    const bool needs_quotes = word.empty() || !std::ranges::all_of(word, is_plain);
    text += needs_quotes ? fmt::format(" '{}'", boost::replace_all_copy(word, "'", R"('\'')")) : ' ' + word;
  }
  return text;
}

}  // namespace

void Console::require_places(const std::vector<std::pair<std::string_view, std::optional<fs::path>>>& outputs,
                             std::vector<fs::path> inputs) const {
  inputs.insert(inputs.end(), configs.files.begin(), configs.files.end());
  std::map<fs::path, std::string_view> writers;
  for (const auto& [flag, path] : outputs) {
    if (!path) continue;
    std::error_code unreadable;
    if (!path->has_filename() || fs::is_directory(*path, unreadable))
      throw InputError(flag, in_quotes(path->string()) + " names no file", "add a file's name");
    if (path->has_parent_path() && !fs::is_directory(path->parent_path(), unreadable))
      throw InputError(flag, "there is no folder " + in_quotes(path->parent_path().string()));
    require_not_an_input(*path, inputs, flag);
    const auto [writer, is_new] =
        writers.try_emplace(fs::weakly_canonical(fs::absolute(*path, unreadable), unreadable), flag);
    if (!is_new)
      throw InputError(flag, fmt::format("{} writes {} too", writer->second, in_quotes(path->string())),
                       "write to another file");
  }
}

std::string Console::flags_from_files() const {
  return configs.flags.empty() ? "" : "From --config:" + shell_text(configs.words());
}

void Console::deliver(const Output& output, const Document& document, const std::function<std::string()>& json,
                      std::vector<std::string> closing) const {
  if (output.html) {
    write_html(document,
               "overlapsim" + shell_text(arguments) + (configs.flags.empty() ? "" : "  # " + flags_from_files()),
               *output.html);
    closing.push_back(fmt::format("Wrote {}: open it in a browser.", output.html->string()));
  }
  if (output.json) {
    out << json();
    return;
  }
  out << terminal_text(document, {screen.shows_output && screen.has_colour, screen.columns})
      << (closing.empty() ? "" : "\n");
  for (const std::string& sentence : closing) out << printable(sentence) << '\n';
}

void ProgressLine::update(double share, const std::function<std::string(std::chrono::duration<double>)>& text) {
  constexpr int width = 30;
  const Clock::time_point now = Clock::now();
  if (!console_.screen.shows_errors || now - drawn_ < std::chrono::milliseconds(200)) return;
  drawn_ = now;
  is_drawn_ = true;
  const std::string line = fmt::format("[{:<{}}] {}", std::string(static_cast<std::size_t>(share * width), '='), width,
                                       printable(text(now - start_)));
  // A line that wraps could not be erased.
  console_.err << erase_line << fmt::format("{:.{}}", line, console_.screen.columns - 1) << std::flush;
}

void ProgressLine::erase() {
  if (std::exchange(is_drawn_, false)) console_.err << erase_line << std::flush;
}

std::string rows_left_text(std::int64_t done, std::int64_t fresh, std::int64_t total,
                           std::chrono::duration<double> elapsed) {
  const std::int64_t left =
      std::llround(elapsed.count() * static_cast<double>(total - done) / static_cast<double>(fresh));
  return fmt::format("{} of {}, {} left", with_commas(done), with_commas(total),
                     left < 100 ? fmt::format("{} s", left) : fmt::format("{} min", (left + 30) / 60));
}

}  // namespace overlapsim
