#pragma once

/// Reads a table of measurements as people and spreadsheets save it, so that every complaint names the cell:
///
///   mc2.csv: line 4, column tp: 2.5 is not a whole number
///
/// The header is the first row that has all the columns of a known kind of table, with commas, tabs or semicolons
/// between them. What stands above it is a title. Columns come in any order, and match as `same_name` does.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/core/csv_records.hpp"

namespace overlapsim {

namespace limits {
constexpr std::int64_t csv_bytes = 8'000'000;
constexpr int csv_header_line = 100;
}  // namespace limits

struct TableKind {
  std::string_view name;                  // For messages: "MC2".
  std::vector<std::string_view> columns;  // Those that it must have. Others may stand beside them.
};

/// Rows count from 0 below the header, without the empty ones. Every function throws InputError.
class CsvTable {
 public:
  static CsvTable load(const std::filesystem::path& path, std::span<const TableKind> kinds);
  CsvTable(std::string_view text, std::string source, std::span<const TableKind> kinds);

  /// The position among `kinds` of the one that the header matches. Where one's columns include another's, the
  /// larger wins.
  std::size_t kind() const { return kind_; }
  const std::string& source() const { return source_; }
  std::size_t row_count() const { return rows_.size(); }
  bool has_column(std::string_view column) const { return position_of(column).has_value(); }

  const std::vector<std::string>& columns() const { return header_.cells; }

  /// Empty for an empty cell.
  std::string_view text(std::size_t row, std::string_view column) const;
  /// "1,300" and "1.300" are read as the table's other numbers suggest, and refused if those do not settle it.
  double number(std::size_t row, std::string_view column, double least, double most) const;
  std::int64_t integer(std::size_t row, std::string_view column, std::int64_t least, std::int64_t most) const;

  /// "mc2.csv: line 4", and "mc2.csv: line 4, column tp".
  std::string place(std::size_t row) const;
  std::string place(std::size_t row, std::string_view column) const;

 private:
  std::optional<std::size_t> position_of(std::string_view column) const;
  void take_rows(std::vector<CsvRecord> records);
  void settle_decimal_mark(const TableKind& kind);
  std::string number_text(std::size_t row, std::string_view column) const;

  std::string source_;
  std::size_t kind_ = 0;
  char delimiter_ = ',';
  CsvRecord header_;
  mutable std::map<std::string, std::optional<std::size_t>, std::less<>> positions_;  // Of the columns asked for.
  std::vector<CsvRecord> rows_;
  bool shows_decimal_points_ = false;
  bool shows_decimal_commas_ = false;
};

}  // namespace overlapsim
