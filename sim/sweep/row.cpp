#include "sim/sweep/row.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/format.h>

#include "sim/core/cell_number.hpp"
#include "sim/core/csv_records.hpp"

namespace overlapsim {
namespace {

constexpr std::string_view between_warnings = " | ";
/// A spreadsheet takes a cell that starts with one of these for a formula, unless an apostrophe comes first.
constexpr std::string_view formula_marks = "=+-@'";

std::string cell_of(std::string_view text) {
  std::string cell = printable(text);
  if (!cell.empty() && formula_marks.find(cell.front()) != std::string_view::npos) cell.insert(0, "'");
  if (cell.find_first_of(",\";") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char each : cell) quoted.append(each == '"' ? 2 : 1, each);
  return quoted + '"';
}

Texts cells_in(std::string_view line, char delimiter) {
  CsvRecords split = split_records(line, delimiter);
  if (split.records.size() != 1) return {};
  for (std::string& cell : split.records[0].cells) {
    if (cell.starts_with('\'')) cell.erase(0, 1);
  }
  return std::move(split.records[0].cells);
}

std::string joined(Texts cells) {
  std::ranges::transform(cells, cells.begin(), cell_of);
  return fmt::format("{}", fmt::join(cells, ","));
}

/// Reads the figures of one row. A spreadsheet may have written "1,250" for 1250 or for 1.25, and the others say which.
class FigureReader {
 public:
  FigureReader(const Texts& figures, char delimiter) : delimiter_(delimiter) {
    for (const std::string& figure : figures) {
      const bool point = plain_number(figure, '.').has_value();
      const bool comma = plain_number(figure, ',').has_value();
      shows_points_ |= point && !comma;
      shows_commas_ |= comma && !point;
    }
  }

  double read(const std::string& figure, std::string_view place) const {
    const double value = parse_number(plain(figure, place), place);
    if (value < 0) throw InputError(place, in_quotes(figure) + " is negative");
    return value;
  }

 private:
  std::string plain(const std::string& figure, std::string_view place) const {
    const std::optional<std::string> by_point = plain_number(figure, '.');
    const std::optional<std::string> by_comma = plain_number(figure, ',');
    if (!by_point || !by_comma || by_point == by_comma) return by_point.value_or(by_comma.value_or(figure));
    if (shows_points_ != shows_commas_) return shows_points_ ? *by_point : *by_comma;
    // Points as the sweep wrote them, or the commas that go with semicolons.
    const bool has_comma = figure.find(',') != std::string::npos;
    if (!shows_commas_ && (!has_comma || delimiter_ == ';')) return has_comma ? *by_comma : *by_point;
    throw InputError(place, fmt::format("{} could mean {} or {}", in_quotes(figure), *by_point, *by_comma),
                     "write decimals with a point, and thousands with no separator");
  }

  char delimiter_;
  bool shows_points_ = false;
  bool shows_commas_ = false;
};

}  // namespace

std::vector<std::pair<std::string_view, std::optional<double>>> figures_of(const SweepRow& row) {
  const auto ms = [](std::optional<Duration> time) {
    return time ? std::optional(in_milliseconds(*time)) : std::nullopt;
  };
  return {{"step_ms", ms(row.step)},
          {"tokens_per_s", row.tokens_per_second},
          {"tokens_per_s_per_device", row.tokens_per_second_and_device},
          {"exposed_comm_ms", ms(row.exposed_comm)},
          {"peak_bytes", row.peak ? std::optional(std::round(row.peak->value)) : std::nullopt},
          {"first_token_ms", ms(row.first_token)},
          {"per_token_ms", ms(row.per_token)},
          {"mfu", row.mfu}};
}

std::int64_t SweepFormat::rows(std::string_view place) const {
  return parse_integer(identity.substr(identity.rfind('-') + 1), 1, limits::sweep_rows, place);
}

std::string SweepFormat::header() const {
  Texts cells = columns;
  cells.emplace_back("status");
  for (const auto& [name, value] : figures_of({})) cells.emplace_back(name);
  cells.insert(cells.end(), {"basis", "reason", "warnings", "row", "sweep"});
  return joined(std::move(cells));
}

std::string SweepFormat::line_of(const SweepRow& row) const {
  Texts cells = row.values;
  cells.emplace_back(name_of(row.status));
  // With so few digits that a figure which is read and written again, in another unit between, comes out the same.
  for (const auto& [name, value] : figures_of(row)) cells.push_back(value ? fmt::format("{:.14g}", *value) : "");
  cells.insert(cells.end(),
               {std::string(row.basis ? name_of(*row.basis) : ""), row.reason,
                fmt::to_string(fmt::join(row.warnings, between_warnings)), std::to_string(row.index), identity});
  return joined(std::move(cells));
}

std::optional<SweepRowReader> SweepRowReader::under(std::string_view header) {
  const Texts needed = cells_in(SweepFormat{}.header(), ',');
  SweepRowReader reader;
  for (const char delimiter : {',', ';', '\t'}) {
    reader.delimiter_ = delimiter;
    reader.header_ = cells_in(header, delimiter);
    std::size_t end = 0;
    for (const std::string& name : needed) {
      const auto found =
          std::ranges::find_if(reader.header_, [&](const std::string& own) { return same_name(own, name); });
      if (found != reader.header_.end()) *found = name;
      end = std::max(end, reader.position_of(name) + 1);
    }
    const auto follows_the_swept = [&](const std::string& name) {
      return reader.position_of(name) >= reader.position_of("status") &&
             reader.position_of(name) < reader.header_.size();
    };
    if (!std::ranges::all_of(needed, follows_the_swept)) continue;
    reader.header_.resize(end);  // Columns added after these are never read.
    return reader;
  }
  return std::nullopt;
}

std::size_t SweepRowReader::position_of(std::string_view column) const {
  return std::ranges::find(header_, column) - header_.begin();
}

SweepFormat SweepRowReader::format_of(std::string_view line) const {
  Texts cells = cells_in(line, delimiter_);
  cells.resize(header_.size());
  return {{header_.begin(), std::ranges::find(header_, "status")}, cells[position_of("sweep")]};
}

SweepRow SweepRowReader::row_in(std::string_view line, const SweepFormat& format, std::string_view place) const {
  Texts cells = cells_in(line, delimiter_);
  if (cells.size() <= position_of("sweep")) throw InputError(place, "the row ends before the column sweep");
  cells.resize(header_.size());
  const auto cell = [&](std::string_view name) -> std::string& { return cells[position_of(name)]; };
  if (cell("sweep") != format.identity || position_of("status") != format.columns.size())
    throw InputError(place, "the row is from another sweep, or its columns before status have changed",
                     "the command, its flags, their order and the files that they name must all be the same");
  Texts figures;
  for (const auto& [name, value] : figures_of({})) figures.push_back(cell(name));
  const FigureReader reader(figures, delimiter_);
  const auto number = [&](std::string_view name) -> std::optional<double> {
    if (cell(name).empty()) return std::nullopt;
    return reader.read(cell(name), fmt::format("{}, column {}", place, name));
  };
  const auto time = [&](std::string_view name) {
    const std::optional<double> amount = number(name);
    return amount ? std::optional(milliseconds(*amount)) : std::nullopt;
  };
  SweepRow row{.index = parse_integer(cell("row"), 0, format.rows(place) - 1, place),
               .values = {cells.begin(), cells.begin() + std::ssize(format.columns)},
               .status = parse_enum<RowStatus>(cell("status"), place),
               .reason = cell("reason"),
               .step = time("step_ms"),
               .exposed_comm = time("exposed_comm_ms"),
               .tokens_per_second = number("tokens_per_s"),
               .tokens_per_second_and_device = number("tokens_per_s_per_device"),
               .first_token = time("first_token_ms"),
               .per_token = time("per_token_ms"),
               .mfu = number("mfu")};
  for (std::string& value : row.values) {
    if (value == "TRUE" || value == "FALSE") value = lowercase(value);
  }
  if (const auto size = number("peak_bytes")) row.peak = Bytes{*size};
  if (!cell("basis").empty()) row.basis = parse_enum<Basis>(cell("basis"), place);
  for (const auto warning : std::views::split(cell("warnings"), between_warnings))
    row.warnings.emplace_back(warning.begin(), warning.end());
  if (row.status == RowStatus::ok && !(row.step && row.exposed_comm && row.peak))
    throw InputError(place, "the row is ok, and lacks a figure");
  return row;
}

}  // namespace overlapsim
