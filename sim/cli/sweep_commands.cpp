#include "sim/cli/sweep_commands.hpp"

#include <ostream>

#include <fmt/core.h>

#include "sim/cli/sweep_flags.hpp"
#include "sim/core/files.hpp"
#include "sim/report/sweep_report.hpp"

namespace overlapsim {
namespace {

constexpr int most_jobs = 1024;
constexpr int usual_top = 12;
constexpr int most_top = 1000;
constexpr int interrupted_status = 130;  // As a shell reports SIGINT.

SweepView view_of(const ViewRequest& request) {
  SweepView view{static_cast<std::size_t>(request.top ? parse_integer(*request.top, 1, most_top, "--top") : usual_top)};
  for (const std::string& text : request.most) view.limits.push_back(parse_row_limit(text, /*is_upper=*/true));
  for (const std::string& text : request.least) view.limits.push_back(parse_row_limit(text, /*is_upper=*/false));
  return view;
}

void require_csv_name(const std::optional<std::string>& out) {
  if (out && (out->empty() || *out == "-" || out->ends_with(".gz") || out->ends_with(".json")))
    throw InputError("--out", "rows go to a plain CSV file", "name one, such as rows.csv, or add --json for JSON");
}

Sweep planned(const SweepRequest& request, std::ostream& err) {
  if (request.resumes && !request.out)
    throw InputError("--resume", "there is no file to go on with", "add --out FILE.csv");
  require_csv_name(request.out);
  Sweep sweep = sweep_of(request.base, request.flags, request.toggles);
  sweep.jobs = request.jobs ? static_cast<int>(parse_integer(*request.jobs, 1, most_jobs, "--jobs")) : usual_jobs();
  sweep.out = request.out;
  sweep.resumes = request.resumes;
  if (request.shard) {
    sweep.shard = parse_shard(*request.shard);
  } else if (const std::optional<SweepShard> shard = shard_from_environment()) {
    sweep.shard = *shard;
    if (sweep.out) sweep.out = file_of(*shard, *sweep.out);  // All shards have one command line.
    err << fmt::format("The variables of mpirun or Slurm make this shard {}/{}; --shard 0/1 would run all rows.\n",
                       shard->index, shard->count);
  }
  return sweep;
}

/// A sweep without one result ends as its best row would on its own. A shard's rows may all be such by chance.
void require_a_result(const SweepSummary& summary) {
  if (summary.count(RowStatus::ok) > 0) return;
  if (summary.count(RowStatus::oom) > 0)
    throw JobError("sweep", "no row fits in memory", "use more devices, or add --allow-oom");
  throw InputError("sweep", "no row could run", "run one of them without sweep to see how to mend it");
}

}  // namespace

int carry_out(const SweepRequest& request, const Console& console) {
  const SweepView view = view_of(request.view);
  Sweep sweep = planned(request, console.err);
  Output output = request.base.output;
  // All shards have one command line.
  if (output.html && !request.shard && sweep.shard.count > 1) output.html = file_of(sweep.shard, *output.html);
  console.require_places({{"--out", sweep.out}, {"--html", output.html}}, sweep.inputs.files());
  SweepReport report(sweep.format, view, output.json ? &console.out : nullptr, output.html.has_value());
  const std::int64_t total = sweep.shard.rows_among(sweep.grid.size());
  ProgressLine progress(console);
  std::int64_t added = 0;
  sweep.on_progress = [&](std::int64_t finished, std::int64_t left) {
    added = finished;
    if (output.json && console.screen.shows_output) return;  // The rows themselves scroll by.
    progress.update(static_cast<double>(total - left) / static_cast<double>(total),
                    [&](auto elapsed) { return rows_left_text(total - left, finished, total, elapsed); });
  };
  const bool is_whole = run_sweep(sweep, [&](const SweepRow& row) { report.add(row); });
  progress.erase();

  const bool is_shard = sweep.shard.count > 1;
  std::vector<std::string> closing;
  if (sweep.out) {
    closing.push_back(fmt::format("Wrote {} to {}{}.{}", counted(added, "row"), sweep.out->string(),
                                  sweep.resumes ? ", which had " + with_commas(report.summary().count() - added) : "",
                                  is_shard ? " overlapsim merge reports on the files of all shards." : ""));
  }
  Document document = report.document(/*with_tables=*/!is_shard || !sweep.out);
  if (!console.configs.flags.empty()) document.context.insert(document.context.begin(), console.flags_from_files());
  console.deliver(
      output, document, [&] { return report.end_of_json(); }, closing);
  if (!is_whole) {
    console.err << fmt::format("Interrupted after {} of {}. {}\n", with_commas(report.summary().count()),
                               counted(total, "row"),
                               sweep.out ? "Add --resume to go on." : "With --out, a sweep can be resumed.");
    return interrupted_status;
  }
  if (!is_shard) require_a_result(report.summary());
  return 0;
}

int carry_out(const MergeRequest& request, const Console& console) {
  const SweepView view = view_of(request.view);
  require_csv_name(request.out);
  if (std::error_code missing; request.out && std::filesystem::exists(*request.out, missing))
    throw InputError(*request.out, "it exists already", "write to another file, or remove it first");
  console.require_places({{"--out", request.out}, {"--html", request.output.html}}, request.files);
  std::optional<SweepFormat> format;
  merge_sweeps(request.files, format, [](const SweepRow& /*row*/) {});  // So that a bad file leaves no output.
  if (request.out) {
    write_file(*request.out, [&](std::ostream& file) {
      file << format->header() << '\n';
      merge_sweeps(request.files, format, [&](const SweepRow& row) { file << format->line_of(row) << '\n'; });
    });
  }
  SweepReport report(*format, view, request.output.json ? &console.out : nullptr, request.output.html.has_value());
  merge_sweeps(request.files, format, [&](const SweepRow& row) { report.add(row); });
  console.deliver(
      request.output, report.document(/*with_tables=*/true), [&] { return report.end_of_json(); },
      request.out ? Texts{fmt::format("Wrote {}.", *request.out)} : Texts{});
  if (const std::int64_t all = format->rows("merge"); report.summary().count() < all)
    console.err << fmt::format("warning: the files have only {} of the sweep's {}\n",
                               with_commas(report.summary().count()), counted(all, "row"));
  return 0;
}

}  // namespace overlapsim
