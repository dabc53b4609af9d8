#include "sim/cli/table_commands.hpp"

#include <algorithm>
#include <ostream>

#include <fmt/core.h>

#include "platforms/platform_writer.hpp"
#include "sim/core/files.hpp"
#include "sim/report/calibration_report.hpp"
#include "sim/report/validation_report.hpp"

namespace overlapsim {
namespace {

namespace fs = std::filesystem;

TableChoice choice_of(const TableRequest& request) {
  TableChoice choice{.paths = request.tables, .by = request.by};
  for (const std::string& text : request.only) choice.only.push_back(parse_row_filter(text, "--only"));
  for (const std::string& text : request.leave_out) choice.leave_out.push_back(parse_row_filter(text, "--leave-out"));
  if (request.runtime) choice.runtime = load_runtime(*request.runtime);
  return choice;
}

void require_places_to_write(const TableRequest& request, const TableChoice& choice, const Console& console) {
  std::vector<fs::path> inputs = request.tables;
  inputs.emplace_back(request.runtime.value_or(""));
  console.require_places(
      {{"--out", request.fits ? std::optional(request.out) : std::nullopt}, {"--html", request.output.html}}, inputs);
  // The fitted platform may take the place of the one that it started from.
  console.require_places({{"--html", request.output.html}}, {request.platform.value_or("")});
  if (!request.fits) return;
  if (std::error_code unreadable; request.runtimes_out && !fs::is_directory(*request.runtimes_out, unreadable))
    throw InputError("--runtimes-out", "there is no folder " + in_quotes(*request.runtimes_out));
  if (choice.runtime && !choice.runtime->is_preset && !request.runtimes_out)
    throw InputError("--runtime", "a platform file cannot hold a runtime file's costs", "add --runtimes-out FOLDER");
}

void require_rows_files_kept(const TableRequest& request, const std::vector<CheckedRow>& rows) {
  for (const CheckedRow& checked : rows) {
    if (request.fits) require_not_an_input(request.out, checked.row.files, "--out");
    if (request.output.html) require_not_an_input(*request.output.html, checked.row.files, "--html");
  }
}

void calibrate_and_report(const TableRequest& request, const TableChoice& choice, const std::vector<Setting>& settings,
                          const Console& console) {
  const Calibration calibration =
      calibrate(load_platform(*request.platform, settings, request.afresh ? Fitted::forget : Fitted::keep), choice);
  require_rows_files_kept(request, calibration.rows);
  std::vector<std::string> written;
  const auto write = [&](const fs::path& path, const std::string& text) {
    write_file(path, [&](std::ostream& out) { out << text; });
    written.push_back(path.string());
  };
  write(request.out, platform_text(calibration.platform));
  for (const Runtime& runtime : request.runtimes_out ? calibration.runtimes : std::vector<Runtime>{}) {
    const fs::path path = *request.runtimes_out / fs::path(runtime.name + ".json").filename();
    require_not_an_input(path, {request.out}, "--runtimes-out");
    write(path, runtime_text(runtime));
  }
  console.deliver(request.output, calibration_document(calibration), [&] { return calibration_json(calibration); },
                  {fmt::format("Wrote {}.", listed(written, "and"))});
}

}  // namespace

int carry_out(const TableRequest& request, const Console& console) {
  std::vector<Setting> settings;
  std::ranges::transform(request.settings, std::back_inserter(settings), parse_setting);
  const TableChoice choice = choice_of(request);
  require_places_to_write(request, choice, console);
  if (request.fits) {
    calibrate_and_report(request, choice, settings, console);
  } else {
    const Validation validation = validate(choice, request.platform, settings);
    require_rows_files_kept(request, validation.rows);
    console.deliver(request.output, validation_document(validation), [&] { return validation_json(validation); });
  }
  return 0;
}

}  // namespace overlapsim
