#include "sim/report/sweep_columns.hpp"

#include "sim/report/document.hpp"

namespace overlapsim {
namespace {

template <auto Field>
std::optional<double> seconds(const SweepRow& row) {
  return row.*Field ? std::optional((row.*Field)->value) : std::nullopt;
}

template <auto Field>
std::optional<double> number(const SweepRow& row) {
  return row.*Field;
}

/// An op or a trace has none.
std::optional<double> peak_bytes(const SweepRow& row) {
  return row.peak > Bytes{0} ? std::optional(row.peak->value) : std::nullopt;
}

}  // namespace

constexpr SweepColumn time_column{"time", ColumnUnit::time, seconds<&SweepRow::step>};
constexpr SweepColumn tokens_column{"tokens/s", ColumnUnit::rate, number<&SweepRow::tokens_per_second>};
constexpr SweepColumn device_tokens_column{"tokens/s/device", ColumnUnit::rate,
                                           number<&SweepRow::tokens_per_second_and_device>};
constexpr SweepColumn memory_column{"peak memory", ColumnUnit::bytes, peak_bytes};

std::span<const SweepColumn> sweep_columns() {
  static constexpr auto columns = std::to_array<SweepColumn>({
      time_column,
      {"first token", ColumnUnit::time, seconds<&SweepRow::first_token>},
      {"each further", ColumnUnit::time, seconds<&SweepRow::per_token>},
      tokens_column,
      device_tokens_column,
      {"MFU", ColumnUnit::share, number<&SweepRow::mfu>},
      {"exposed comm", ColumnUnit::time, seconds<&SweepRow::exposed_comm>},
      memory_column,
  });
  return columns;
}

std::string SweepColumn::text(const SweepRow& row) const {
  const std::optional<double> figure = value(row);
  if (!figure) return {};
  switch (unit) {
    case ColumnUnit::time: return to_text(Duration{*figure});
    case ColumnUnit::bytes: return to_text(Bytes{*figure});
    case ColumnUnit::rate: return rate_text(*figure);
    default: return percent(*figure);
  }
}

}  // namespace overlapsim
