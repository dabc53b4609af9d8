#pragma once

/// Fits the weight of study/mc2_predictor.hpp to a table.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/core/csv_table.hpp"
#include "sim/core/error.hpp"
#include "sim/core/units.hpp"

namespace overlapsim {

struct Mc2Times {
  Duration fused;
  Duration matmul;

  Duration exposed() const { return fused - matmul; }
};

struct Mc2Row {
  std::int64_t seq = 1;
  std::int64_t tp = 1;
  std::int64_t cp = 1;
  std::int64_t pp = 1;
  std::optional<Mc2Times> measured;  // Absent in a row that asks for a prediction.
  std::string place;                 // "mc2.csv: line 4"
};

/// Over the measured rows. Shares are of the fused time, since the exposed time may be zero.
struct Mc2Errors {
  std::size_t rows = 0;
  Duration mean_absolute;
  double median_share = 0;
  double worst_share = 0;
};

struct Mc2Fit {
  Duration weight;
  std::vector<Mc2Row> rows;
  std::optional<Mc2Errors> errors;  // Absent when no row is measured, and the weight was known before.

  Duration predicted(const Mc2Row& row) const;
};

TableKind mc2_table_kind();
/// Throws InputError.
Mc2Row read_mc2_row(const CsvTable& table, std::size_t row);

/// `rows` is not empty. `known_weight` serves when none is measured. Throws InputError if there is no weight then,
/// or if it comes out negative.
Mc2Fit fit_mc2(std::vector<Mc2Row> rows, std::optional<Duration> known_weight, Warnings& warnings);

}  // namespace overlapsim
