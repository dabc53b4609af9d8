#include "sim/core/csv_table.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "sim/core/cell_number.hpp"
#include "sim/core/error.hpp"
#include "sim/core/files.hpp"
#include "sim/core/text.hpp"
#include "sim/core/units.hpp"

namespace overlapsim {
namespace {

template <class Names>
std::vector<std::string> missing_columns(const TableKind& kind, const Names& names) {
  std::vector<std::string> missing;
  for (const std::string_view column : kind.columns) {
    const auto is_column = [&](std::string_view name) { return same_name(name, column); };
    if (std::ranges::none_of(names, is_column)) missing.emplace_back(column);
  }
  return missing;
}

std::string line_place(std::string_view source, int line) { return fmt::format("{}: line {}", source, line); }

/// A row read as the header of one kind of table.
struct Candidate {
  char delimiter = ',';
  CsvRecord record;
  std::size_t kind = 0;
  std::size_t found = 0;
  bool is_complete = false;
};

Candidate likeliest_header(std::string_view text, std::span<const TableKind> kinds) {
  Candidate best;
  for (const char delimiter : {',', '\t', ';'}) {
    for (const CsvRecord& record : split_records(text, delimiter, limits::csv_header_line).records) {
      if (best.is_complete && record.line > best.record.line) break;
      for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
        const std::size_t missing = missing_columns(kinds[kind], record.cells).size();
        const std::size_t found = kinds[kind].columns.size() - missing;
        if (std::pair(missing == 0, found) > std::pair(best.is_complete, best.found)) {
          best = {delimiter, record, kind, found, missing == 0};
        }
      }
    }
  }
  return best;
}

[[noreturn]] void refuse_header(const Candidate& best, std::string_view source, std::span<const TableKind> kinds) {
  std::vector<std::string> known;
  for (const TableKind& kind : kinds) {
    const std::vector<std::string> columns(kind.columns.begin(), kind.columns.end());
    known.push_back(fmt::format("{}: {}", kind.name, listed(columns, "and")));
  }
  constexpr std::string_view fix = "name the columns of one of these tables, with commas, tabs or semicolons between";
  if (best.found == 0) {
    throw InputError(source, fmt::format("no header of a known table in its first {} lines", limits::csv_header_line),
                     fix, known);
  }
  const TableKind& kind = kinds[best.kind];
  throw InputError(line_place(source, best.record.line),
                   fmt::format("the header is nearest to that of the {} table, but lacks {}", kind.name,
                               listed(missing_columns(kind, best.record.cells), "and")),
                   fix, known);
}

void require_one_kind(const Candidate& header, std::string_view source, std::span<const TableKind> kinds) {
  const TableKind& chosen = kinds[header.kind];
  for (const TableKind& other : kinds) {
    if (missing_columns(other, header.record.cells).empty() && !missing_columns(other, chosen.columns).empty()) {
      throw InputError(line_place(source, header.record.line),
                       fmt::format("the header fits both the {} table and the {} table", chosen.name, other.name),
                       "keep one kind of measurement in a file");
    }
  }
}

}  // namespace

CsvTable CsvTable::load(const std::filesystem::path& path, std::span<const TableKind> kinds) {
  return {read_file(path, limits::csv_bytes), path.string(), kinds};
}

CsvTable::CsvTable(std::string_view text, std::string source, std::span<const TableKind> kinds)
    : source_(std::move(source)) {
  text = without_byte_order_mark(text);
  if (trimmed(text).empty()) throw InputError(source_, "the file is empty");
  if (text.find('\0') != std::string_view::npos) {
    throw InputError(source_, "it is not UTF-8 text: UTF-16, perhaps, or a workbook", "save it as \"CSV UTF-8\"");
  }
  Candidate header = likeliest_header(text, kinds);
  if (!header.is_complete) refuse_header(header, source_, kinds);
  require_one_kind(header, source_, kinds);
  kind_ = header.kind;
  delimiter_ = header.delimiter;
  header_ = std::move(header.record);

  CsvRecords all = split_records(text, delimiter_);
  if (all.open_quote) throw InputError(line_place(source_, *all.open_quote), "a quote in this row is never closed");
  take_rows(std::move(all.records));
  settle_decimal_mark(kinds[kind_]);
}

void CsvTable::take_rows(std::vector<CsvRecord> records) {
  for (CsvRecord& record : records) {
    const bool is_comment = record.cells.size() == 1 && record.cells.front().starts_with('#');
    // Tables that were joined end to end repeat their header.
    if (record.line <= header_.line || is_comment || record.cells == header_.cells) continue;
    if (record.cells.size() > header_.cells.size()) {
      throw InputError(
          line_place(source_, record.line),
          fmt::format("the row has {} cells, but the header has {}", record.cells.size(), header_.cells.size()),
          "name every column, and put quotes around a cell that holds the separator");
    }
    rows_.push_back(std::move(record));
  }
}

void CsvTable::settle_decimal_mark(const TableKind& kind) {
  for (const std::string_view column : kind.columns) {
    const std::size_t position = *position_of(column);
    for (const CsvRecord& row : rows_) {
      // Names such as "llama-3.1" say nothing about how numbers are written.
      if (position >= row.cells.size() || row.cells[position].find_first_of("0123456789") != 0) continue;
      const bool point = plain_number(row.cells[position], '.').has_value();
      const bool comma = plain_number(row.cells[position], ',').has_value();
      shows_decimal_points_ |= point && !comma;
      shows_decimal_commas_ |= comma && !point;
    }
  }
}

std::optional<std::size_t> CsvTable::position_of(std::string_view column) const {
  if (const auto known = positions_.find(column); known != positions_.end()) return known->second;
  std::optional<std::size_t> position;
  for (std::size_t i = 0; i < header_.cells.size(); ++i) {
    if (!same_name(header_.cells[i], column)) continue;
    if (position) {
      throw InputError(line_place(source_, header_.line), fmt::format("the column {} appears twice", in_quotes(column)),
                       "keep one of them");
    }
    position = i;
  }
  return positions_[std::string(column)] = position;
}

std::string_view CsvTable::text(std::size_t row, std::string_view column) const {
  const std::optional<std::size_t> position = position_of(column);
  if (!position) throw InputError(line_place(source_, header_.line), "there is no column " + in_quotes(column));
  const std::vector<std::string>& cells = rows_[row].cells;
  return *position < cells.size() ? cells[*position] : std::string_view();
}

std::string CsvTable::number_text(std::size_t row, std::string_view column) const {
  const std::string_view cell = text(row, column);
  if (cell.empty()) throw InputError(place(row, column), "the cell is empty");
  const std::optional<std::string> by_point = plain_number(cell, '.');
  const std::optional<std::string> by_comma = plain_number(cell, ',');
  if (!by_point && !by_comma) throw InputError(place(row, column), in_quotes(cell) + " is not a plain number");
  if (!by_point || !by_comma || by_point == by_comma) return by_point ? *by_point : *by_comma;
  if (shows_decimal_points_ != shows_decimal_commas_) return shows_decimal_points_ ? *by_point : *by_comma;
  // Where commas separate the cells, points mark decimals.
  if (delimiter_ == ',' && !shows_decimal_commas_ && cell.find(',') == std::string_view::npos) return *by_point;
  throw InputError(place(row, column), fmt::format("{} could mean {} or {}", in_quotes(cell), *by_point, *by_comma),
                   "write thousands with no separator, or add a 0 after the decimals");
}

double CsvTable::number(std::size_t row, std::string_view column, double least, double most) const {
  const std::string cell = place(row, column);
  const double value = parse_number(number_text(row, column), cell);
  if (value < least) throw InputError(cell, fmt::format("{} is too small: the least is {}", value, least));
  if (value > most) throw InputError(cell, fmt::format("{} is too large: the limit is {}", value, most));
  return value;
}

std::int64_t CsvTable::integer(std::size_t row, std::string_view column, std::int64_t least, std::int64_t most) const {
  return parse_integer(number_text(row, column), least, most, place(row, column));
}

std::string CsvTable::place(std::size_t row) const { return line_place(source_, rows_[row].line); }

std::string CsvTable::place(std::size_t row, std::string_view column) const {
  return fmt::format("{}, column {}", place(row), column);
}

}  // namespace overlapsim
