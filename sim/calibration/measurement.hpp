#pragma once

/// One measured time or size, with the way to predict it. Predictions come from the code that answers users.

#include <functional>
#include <string>

#include "sim/study/job.hpp"

namespace overlapsim {

/// What a table measures. Calibration goes through them in this order, and holds what the earlier ones have fitted.
enum class Subject : std::uint8_t {
  matmul,
  attention,
  elementwise,
  experts,
  collectives,
  fused,
  decode,
  prefill,
  training,
  memory,
  mc2
};

template <>
struct EnumNames<Subject> {
  static constexpr std::string_view noun = "kind of table";
  static constexpr auto names =
      std::to_array<std::string_view>({"matmul", "attention", "element-wise", "experts", "collectives", "fused",
                                       "decode", "prefill", "training", "peak memory", "MC2"});
};

struct Measurement {
  Subject subject = Subject::matmul;
  std::string variety;  // Rows of one are summed up together: "bf16", "dual-batch".
  std::string label;    // Its sizes, for a list of rows.
  double measured = 0;  // Seconds, or bytes of memory.
  std::function<double(const Platform&)> predict;
  std::function<Likeness(const Platform&)> likeness;
  std::optional<KernelFamily> family;  // Whose curve it tells of.
  std::optional<Runtime> runtime;      // For a whole step.
  double weight = 1;                   // In a fit. 0 where the row leaves out something that its time depends on.

  std::string platform;  // Empty if the table names none.
  std::string place;     // "gemm.csv: line 4"
  std::string origin;    // "gemm.csv (aiconfigurator)"
  bool is_left_out = false;
  std::vector<std::filesystem::path> files;  // That the row names.
};

/// The prediction over the measurement, less 1. Throws an InputError that names the row.
double error_of(const Measurement& row, const Platform& platform);

}  // namespace overlapsim
