#include "sim/cli/scenario_commands.hpp"

#include <fmt/core.h>

#include "sim/report/json_report.hpp"
#include "sim/report/step_report.hpp"
#include "sim/report/trace_report.hpp"
#include "sim/report/what_if_report.hpp"
#include "sim/study/input_files.hpp"
#include "sim/study/study.hpp"

namespace overlapsim {

int carry_out(const Request& request, const Console& console) {
  Scenario scenario = request.scenario;
  scenario.samples = request.trace || request.output.html;
  if (scenario.samples)
    console.require_places({{"--trace", request.trace}, {"--html", request.output.html}}, input_files(scenario));
  ProgressLine progress(console);
  scenario.replay.reading.progress = [&](const std::filesystem::path& path, double share) {
    progress.update(
        share, [&](auto /*elapsed*/) { return fmt::format("{} of {}", percent(share), path.filename().string()); });
  };

  if (request.is_what_if) {
    const WhatIf study = what_if(scenario);
    progress.erase();
    console.deliver(request.output, what_if_document(study), [&] { return what_if_json(study); });
    return 0;
  }
  const Result result = answer(scenario);
  progress.erase();
  std::vector<std::string> closing;
  if (request.trace) {
    write_trace_report(result, *request.trace);
    closing.push_back(
        fmt::format("Wrote {}: open it in Perfetto or in Chrome's Performance panel.", request.trace->string()));
  }
  const bool needs_document = !request.output.json || request.output.html;
  console.deliver(
      request.output, needs_document ? step_document(result, request.ops) : Document{},
      [&] { return json_report(result, request.ops); }, closing);
  return 0;
}

}  // namespace overlapsim
