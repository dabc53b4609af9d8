#include "sim/calibration/mc2_fit.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/study/mc2_predictor.hpp"

namespace overlapsim {
namespace {

constexpr double least_us = 1e-3;
constexpr double most_us = 1e12;

Duration fitted_weight(const std::vector<Mc2Row>& measured) {
  double sum_x = 0;
  Duration sum_y;
  for (const Mc2Row& row : measured) {
    sum_x += mc2_size(row.seq, row.tp, row.cp, row.pp);
    sum_y += row.measured->exposed();
  }
  if (sum_y < Duration{0}) {
    const auto lowest =
        std::ranges::min_element(measured, {}, [](const Mc2Row& row) { return row.measured->exposed(); });
    throw InputError(lowest->place,
                     "fused_us is below matmul_us here and in the sum of all rows, so w would be negative",
                     "check that the two columns are not swapped");
  }
  // Further digits are noise, and would make the platform file hard to read.
  return microseconds(parse_number(fmt::format("{:.9g}", in_microseconds(sum_y / sum_x)), {}));
}

Mc2Errors errors_of(const Mc2Fit& fit, const std::vector<Mc2Row>& measured) {
  const std::size_t count = measured.size();
  Duration total;
  std::vector<double> shares;
  for (const Mc2Row& row : measured) {
    const Duration error{std::abs((fit.predicted(row) - row.measured->exposed()).value)};
    total += error;
    shares.push_back(error / row.measured->fused);
  }
  std::ranges::sort(shares);
  return {count, total / static_cast<double>(count), (shares[(count - 1) / 2] + shares[count / 2]) / 2, shares.back()};
}

void warn_of(const std::vector<Mc2Row>& measured, bool (*is_suspect)(const Mc2Row&), std::string_view what,
             Warnings& warnings) {
  const auto first = std::ranges::find_if(measured, is_suspect);
  if (first == measured.end()) return;
  warnings.push_back(fmt::format("The fit includes {} {} (the first is {}).",
                                 counted(std::ranges::count_if(measured, is_suspect), "row"), what, first->place));
}

}  // namespace

Duration Mc2Fit::predicted(const Mc2Row& row) const {
  return predicted_exposed(weight, row.seq, row.tp, row.cp, row.pp);
}

TableKind mc2_table_kind() { return {"MC2", {"seq", "tp", "cp", "pp", "fused_us", "matmul_us"}}; }

Mc2Row read_mc2_row(const CsvTable& table, std::size_t row) {
  Mc2Row result{.seq = table.integer(row, "seq", 1, limits::dimension),
                .tp = table.integer(row, "tp", 1, limits::ranks),
                .cp = table.integer(row, "cp", 1, limits::ranks),
                .pp = table.integer(row, "pp", 1, limits::ranks),
                .place = table.place(row)};
  const bool lacks_fused = table.text(row, "fused_us").empty();
  if (lacks_fused != table.text(row, "matmul_us").empty()) {
    throw InputError(table.place(row, lacks_fused ? "fused_us" : "matmul_us"),
                     "the cell is empty, but the other time is not",
                     "give both times for a measurement, or neither for a prediction");
  }
  if (!lacks_fused) {
    result.measured = {microseconds(table.number(row, "fused_us", least_us, most_us)),
                       microseconds(table.number(row, "matmul_us", least_us, most_us))};
  }
  return result;
}

Mc2Fit fit_mc2(std::vector<Mc2Row> rows, std::optional<Duration> known_weight, Warnings& warnings) {
  std::vector<Mc2Row> measured = rows;
  std::erase_if(measured, [](const Mc2Row& row) { return !row.measured; });
  if (measured.empty()) {
    if (known_weight) return {*known_weight, std::move(rows)};
    throw InputError(rows.front().place, "this row asks for a prediction, but no row has times to fit",
                     "add measured rows, or use a platform that has tables.mc2_weight");
  }
  Mc2Fit fit{fitted_weight(measured), std::move(rows)};
  fit.errors = errors_of(fit, measured);
  warn_of(
      measured, [](const Mc2Row& row) { return row.tp == 1; }, "with tp 1, where there is no collective to expose",
      warnings);
  warn_of(
      measured, [](const Mc2Row& row) { return row.measured->exposed() < Duration{0}; },
      "whose fused time is below the matmul's", warnings);
  return fit;
}

}  // namespace overlapsim
