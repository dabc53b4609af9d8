#include "sim/report/terminal.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/color.h>
#include <fmt/core.h>

#include "sim/core/text.hpp"

namespace overlapsim {
namespace {

using Colour = fmt::terminal_color;

/// A longer cell sticks out, so that one name cannot widen every row.
constexpr std::size_t widest_column = 48;

std::string painted(const std::string& text, fmt::text_style paint, TerminalStyle style) {
  return style.has_colour ? fmt::format(paint, "{}", text) : text;
}

std::string line_of(const std::string& text) { return "  " + text.substr(0, text.find_last_not_of(' ') + 1) + '\n'; }

/// In the cells of a terminal, where an accented letter has two bytes and one cell, and a Chinese one three and two.
std::size_t width_of(const std::string& text) {
  return 2 * text.size() - fmt::formatted_size("{:{}}", text, text.size());
}

std::string text_of(const std::string& sentence, TerminalStyle /*style*/) { return line_of(printable(sentence)); }

std::string text_of(const Table& table, TerminalStyle /*style*/) {
  std::vector<Table::Row> rows = table.rows;
  if (!table.headings.empty()) rows.insert(rows.begin(), table.headings);
  std::vector<std::size_t> widths(table.alignment.size());
  for (Table::Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths[i] = std::clamp(width_of(row[i]), widths[i], widest_column);
    }
  }
  std::string text;
  for (const Table::Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += table.alignment[i] == 'l' ? fmt::format("{:<{}}   ", row[i], widths[i])
                                        : fmt::format("{:>{}}   ", row[i], widths[i]);
    }
    text += line_of(line);
  }
  return text;
}

/// Cut or filled to exactly `cells`.
std::string fitted(std::string_view name, std::size_t cells) {
  const std::string whole = printable(name);
  std::string text;
  for (std::size_t letters = cells; letters > 0 && text.empty(); --letters) {
    text = fmt::format("{:.{}}", whole, letters);
    if (width_of(text) > cells) text.clear();
  }
  return text + std::string(cells - width_of(text), ' ');
}

std::string boxed(const Strip::Bar& bar, std::size_t cells, TerminalStyle style) {
  constexpr EnumMap<Role, Colour> colours{{Colour::blue, Colour::cyan, Colour::green, Colour::blue, Colour::yellow,
                                           Colour::magenta, Colour::magenta, Colour::white}};
  return painted(cells == 1 ? "|" : '[' + fitted(bar.name, cells - 2) + ']',
                 fmt::fg(colours[bar.role]) | fmt::emphasis::reverse, style);
}

/// A cell belongs to the bar that covers its middle, so that on average each bar gets its share.
std::string drawn(const std::vector<Strip::Bar>& bars, int cells, const auto& draw) {
  std::string text;
  std::int64_t used = 0;
  for (const Strip::Bar& bar : bars) {
    const std::int64_t first = std::max<std::int64_t>(used, std::llround(bar.start * cells));
    const std::int64_t end = std::llround(bar.end * cells);
    if (end <= first) continue;
    text += std::string(first - used, ' ') + draw(bar, end - first);
    used = end;
  }
  return text;
}

std::string text_of(const Strip& strip, TerminalStyle style) {
  constexpr std::size_t widest_label = 16;
  constexpr int fewest_cells = 20;
  constexpr int most_cells = 150;
  const std::string exposed_label = "exposed";
  std::size_t label_cells = exposed_label.size();
  for (const Strip::Row& row : strip.streams)
    label_cells = std::clamp(width_of(printable(row.label)), label_cells, widest_label);
  const int cells = std::clamp(style.columns - static_cast<int>(label_cells) - 5, fewest_cells, most_cells);

  std::string text;
  const auto add = [&](std::string_view label, const std::string& bars) {
    if (!bars.empty()) text += line_of(fitted(label, label_cells) + "  " + bars);
  };
  for (const Strip::Row& row : strip.streams)
    add(row.label,
        drawn(row.bars, cells, [&](const Strip::Bar& bar, std::size_t own) { return boxed(bar, own, style); }));
  add(exposed_label, drawn(strip.exposed, cells, [&](const Strip::Bar& /*bar*/, std::size_t own) {
        return painted(std::string(own, '^'), fmt::fg(Colour::red), style);
      }));
  if (strip.streams_left_out > 0)
    text += line_of(fmt::format("and {}", counted(strip.streams_left_out, "less busy stream")));
  return text;
}

std::string text_of(const Picture& /*picture*/, TerminalStyle /*style*/) { return {}; }

}  // namespace

std::string terminal_text(const Document& document, TerminalStyle style) {
  std::string text =
      document.answer.empty() ? "" : painted(printable(document.answer), fmt::emphasis::bold, style) + '\n';
  for (const std::string& line : document.context) text += printable(line) + '\n';
  for (const Section& section : document.sections) {
    std::string body;
    for (const Content& block : section.blocks)
      body += std::visit([&](const auto& each) { return text_of(each, style); }, block);
    if (body.empty()) continue;
    const fmt::text_style paint =
        section.is_warning ? fmt::fg(Colour::yellow) | fmt::emphasis::bold : fmt::emphasis::bold;
    if (!text.empty()) text += '\n';
    text += (section.heading.empty() ? "" : painted(printable(section.heading), paint, style) + '\n') + body;
  }
  return text;
}

}  // namespace overlapsim
