#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "sim/engine/engine.hpp"
#include "sim/study/job.hpp"
#include "traces/replay/replay_graph.hpp"
#include "traces/replay/steps.hpp"

namespace overlapsim {
namespace {

/// Times each kind of recorded collective alone on the platform.
class Retimer {
 public:
  Retimer(const std::vector<Recording>& recordings, const Platform& platform, Algorithm algorithm)
      : platform_(platform), algorithm_(algorithm) {
    for (const Recording& recording : recordings) traced_.insert(*recording.rank);
  }

  std::optional<Duration> operator()(const Recording& recording, const RecordedCollective& collective) {
    if (!timings_.contains(&collective)) time_all_of(recording);
    const Timing& timing = timings_.at(&collective);
    ++(timing.time ? retimed_ : kept_);
    with_absent_ranks_ += timing.has_absent_ranks ? 1 : 0;
    if (timing.assumed_size) ++by_assumed_size_[*timing.assumed_size];
    return timing.time;
  }

  void report(Job& job) const {
    if (retimed_ == 0) {
      throw InputError(
          "--platform",
          kept_ == 0 ? "the trace has no communication to time again, and kernels keep their recorded times"
                     : "the trace does not give the kind, size and group of any collective",
          kept_ == 0 ? "use --scale to change kernels"
                     : "record with record_shapes=True and CPU activity, or with torch_npu's ProfilerLevel.Level1; "
                       "custom all-reduce kernels record none, so use --scale comm for those");
    }
    job.assumptions.push_back(fmt::format("{} take what they would alone on {}; kernels keep their recorded times.",
                                          counted(retimed_, "collective"), platform_.name));
    *job.hardware += fmt::format(", with collectives timed on {}", platform_.name);
    for (const auto& [size, count] : by_assumed_size_) {
      job.assumptions.push_back(
          fmt::format("The trace gives no group for {}, so it is taken to be all {} ranks of the job.",
                      counted(count, "collective"), size));
    }
    if (with_absent_ranks_ > 0) {
      job.warnings.push_back(fmt::format(
          "Ranks with no trace here take part in {}. The recorded waits for those ranks are dropped, so some of "
          "any gain is not the network's. Give every rank's trace to keep them.",
          counted(with_absent_ranks_, "collective")));
    }
    if (kept_ > 0)
      job.warnings.push_back(fmt::format("The trace gives no size for {}, so they keep their recorded times.",
                                         counted(kept_, "communication event")));
  }

 private:
  struct Timing {
    std::optional<Duration> time;
    std::optional<int> assumed_size;
    bool has_absent_ranks = false;
  };

  /// Routing a group costs far more than running it, so all of its collectives share one graph.
  void time_all_of(const Recording& recording) {
    std::map<std::vector<Rank>, std::vector<const RecordedCollective*>> by_group;
    for (const DeviceEvent& event : recording.events) {
      if (!event.collective) continue;
      const RecordedCollective& collective = recording.collectives[event.collective->index];
      const auto [entry, is_new] = timings_.try_emplace(&collective);
      if (!is_new || !collective.kind || !collective.bytes) continue;
      std::vector<Rank> ranks = group_of(recording, collective, entry->second);
      if (!ranks.empty()) by_group[std::move(ranks)].push_back(&collective);
    }
    for (const auto& [ranks, collectives] : by_group) time_in_turn(ranks, collectives);
  }

  /// Empty if the trace does not tell. What had to be assumed goes into `timing`.
  std::vector<Rank> group_of(const Recording& recording, const RecordedCollective& collective, Timing& timing) const {
    std::vector<Rank> ranks = collective.ranks;
    if (collective.peer && collective.peer != recording.rank) ranks = {*recording.rank, *collective.peer};
    if (!ranks.empty()) {
      timing.has_absent_ranks = !std::ranges::all_of(ranks, [&](Rank rank) { return traced_.contains(rank); });
      return ranks;
    }
    if (!collective.group_size) timing.assumed_size = recording.world_size;
    const std::optional<int> size = collective.group_size ? collective.group_size : timing.assumed_size;
    if (!size) return {};
    timing.has_absent_ranks = std::ssize(traced_) < recording.world_size.value_or(*size);
    return rank_range(0, *size);
  }

  void time_in_turn(const std::vector<Rank>& ranks, const std::vector<const RecordedCollective*>& collectives) {
    Graph graph{.rank_count = std::ranges::max(ranks) + 1};
    const PlacementId group = graph.placements.intern(Placement::one_group(ranks));
    for (const RecordedCollective* collective : collectives) {
      Collective work{*collective->kind, *collective->bytes};
      if (work.kind == CollectiveKind::send)
        work.kind = CollectiveKind::shift;  // Among the group, if no peer is named.
      if (implements(algorithm_, work.kind)) work.algorithm = algorithm_;
      graph.add(
          {graph.names.intern(name_of(*collective->kind)), Role::comm, graph.streams.intern("comm"), group, work});
    }
    const Timeline run = simulate(graph, platform_);
    for (const Slice& slice : run.slices) timings_[collectives[slice.op.index]].time = slice.end - slice.start;
  }

  const Platform& platform_;
  Algorithm algorithm_;
  std::set<Rank> traced_;
  std::map<const RecordedCollective*, Timing> timings_;
  std::map<int, std::int64_t> by_assumed_size_;
  std::int64_t with_absent_ranks_ = 0;
  std::int64_t retimed_ = 0;
  std::int64_t kept_ = 0;
};

/// The default platform is not the one that the trace was recorded on, so nothing may change it unasked.
void require_platform_for_its_flags(const Scenario& scenario) {
  if (scenario.is_platform_named || (scenario.settings.empty() && scenario.algorithm == Algorithm::automatic)) return;
  throw InputError(
      scenario.settings.empty() ? "--algorithm" : scenario.settings.front().origin,
      "a trace has times and no description of its hardware, so there is nothing for this to change",
      "add --platform NAME to time the collectives on that network, or use --scale comm=0.5 or --scale compute=0.5");
}

void require_data_for_changes(const Scenario& scenario, const std::vector<Recording>& recordings) {
  for (const Strategy strategy : {Strategy::dual_batch, Strategy::compress, Strategy::swap}) {
    if (!scenario.overlap[strategy]) continue;
    throw InputError("--overlap",
                     fmt::format("{} needs layers and tensors, which no profiler setting records", name_of(strategy)),
                     "describe the model to decode, prefill or train");
  }
  if (scenario.costs == Costs::tables)
    throw InputError("--costs", "a replay's times are recorded ones", "time its collectives again with --platform");
  const auto has_launches = [](const Recording& recording) {
    return std::ranges::any_of(recording.events, [](const DeviceEvent& event) { return event.launch.has_value(); });
  };
  if (scenario.replay.capture_graph && std::ranges::none_of(recordings, has_launches)) {
    throw InputError("--capture-graph", "the trace has no launch calls",
                     "record with activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], or NPU in place of CUDA");
  }
}

void require_known_kinds(const std::vector<Recording>& recordings) {
  for (const Recording& recording : recordings) {
    if (recording.collectives.empty() ||
        std::ranges::any_of(recording.collectives, [](const auto& each) { return each.kind.has_value(); }))
      continue;
    throw InputError("--overlap mc2", recording.source + " does not say which collective any of its kernels is",
                     "record with record_shapes=True and CPU activity");
  }
}

/// Whether communication may now end later than the work that it hid behind.
bool may_expose_comm(const Scenario& scenario) {
  const auto may_expose = [](const Scale& scale) {
    if (scale.target == Scale::Target::compute) return scale.factor < 1;
    return scale.target == Scale::Target::comm ? scale.factor > 1 : scale.factor != 1;
  };
  return scenario.is_platform_named || scenario.replay.capture_graph ||
         std::ranges::any_of(scenario.scales, may_expose);
}

void warn_of_idle_changes(Job& job, const Scenario& scenario) {
  for (const Setting& setting : scenario.settings) {
    if (!setting.path.starts_with("device.hbm") && !setting.path.starts_with("device.tflops")) continue;
    job.warnings.push_back(
        fmt::format("{} does not change the recorded kernels; --scale compute does.", setting.origin));
  }
  if (scenario.replay.capture_graph && job.replay->graph_launched > 0) {
    job.warnings.push_back(fmt::format(
        "Captured graphs already launch {:.1f}% of the device events, so --capture-graph changes only the rest.",
        100 * job.replay->graph_launched));
  }
}

void warn_of_weak_ground(Job& job, const Scenario& scenario, const std::vector<Recording>& recordings) {
  const ReplayFacts& facts = *job.replay;
  const bool is_changed = scenario.is_platform_named || !scenario.scales.empty() || scenario.overlap != Strategies{} ||
                          scenario.replay.capture_graph;
  if (!is_changed) return;
  std::vector<std::string> inferred;
  if (const std::int64_t waits = facts.dependencies[Cause::inferred_wait]; waits > 0)
    inferred.push_back(counted(waits, "wait") + " between streams");
  if (const std::int64_t handovers = facts.dependencies[Cause::inferred_handover]; handovers > 0)
    inferred.push_back(counted(handovers, "hand-over") + " between host threads");
  if (!inferred.empty()) {
    job.warnings.push_back(fmt::format("This change rests on {}, inferred from timing and the order of launches.",
                                       listed(inferred, "and")));
  }
  const auto hides_waits = [](const Recording& recording) {
    return !recording.has_sync_records && !recording.collectives.empty() && recording.streams.size() > 1;
  };
  if (may_expose_comm(scenario) && std::ranges::any_of(recordings, hides_waits)) {
    const bool has_setting = recordings.front().format == TraceFormat::kineto;
    job.warnings.push_back(fmt::format(
        "Without sync records, only waits that stalled are known, so communication that now ends later may cost more "
        "than shown.{}",
        has_setting ? " PyTorch records them with enable_cuda_sync_events." : ""));
  }
  std::int64_t unresolved = 0;
  for (const Recording& recording : recordings) unresolved += recording.unresolved_waits;
  if (unresolved > 0) {
    job.warnings.push_back(
        fmt::format("The profiler did not know the event behind {}. Such a wait counts only where it stalled.",
                    counted(unresolved, "recorded wait")));
  }
  constexpr double well_explained = 0.9;
  std::vector<std::string> shares;
  if (const double share = 1 - facts.unexplained_time; share < well_explained)
    shares.push_back(fmt::format("{:.0f}% of the timeline", 100 * share));
  if (facts.explained < well_explained) shares.push_back(fmt::format("{:.0f}% of the starts", 100 * facts.explained));
  if (!shares.empty()) {
    job.warnings.push_back(
        fmt::format("The dependencies explain only {}. The other waits count as the host's, and keep their length.",
                    listed(shares, "and")));
  }
}

void describe(Job& job, const Scenario& scenario, const std::vector<Recording>& recordings) {
  const Recording& first = recordings.front();
  job.title = "Replayed step";
  job.subject = std::filesystem::path(first.source).filename().string();
  if (first.source != recordings.back().source)
    job.subject += fmt::format(" and {}", counted(std::ssize(recordings) - 1, "more rank"));
  if (first.is_prediction) job.subject += ", its predicted half";
  if (scenario.replay.step) job.subject += fmt::format(", step {}", *scenario.replay.step);
  job.hardware =
      fmt::format("{} x {}, as recorded", recordings.size(), first.device_name.empty() ? "device" : first.device_name);
  if (job.replay->steps.size() > 1) job.title = fmt::format("Replay of {} steps", job.replay->steps.size());
  job.assumptions.emplace_back("Kernels keep their recorded times, whatever runs beside them.");
  if (job.replay->measured.comm > Duration{0} && std::ssize(recordings) < first.world_size.value_or(2)) {
    job.assumptions.emplace_back("Waiting for a rank that has no trace here counts as transfer time.");
  }
  if (first.is_prediction)
    job.assumptions.emplace_back(
        "An earlier replay wrote this file. Its predicted timeline was read, and stands here as the record.");
  if (scenario.replay.capture_graph) {
    job.assumptions.push_back(
        fmt::format("A captured graph can hold every run of eager launches, and removes the host's gaps of up to {} "
                    "within it. Longer "
                    "gaps, blocking calls, allocations and data loading stay.",
                    to_text(as_duration(longest_launch_gap))));
  }
}

}  // namespace

std::shared_ptr<const LoadedTraces> load_traces(const Replay& replay) {
  auto loaded = std::make_shared<LoadedTraces>();
  loaded->recordings = read_profiler_traces(replay.paths, replay.reading, loaded->warnings);
  if (replay.step) {
    for (Recording& recording : loaded->recordings) recording = only_step(std::move(recording), *replay.step);
  }
  align_clocks(loaded->recordings, loaded->warnings);
  require_one_job(loaded->recordings);
  return loaded;
}

Job replay_job(const Scenario& scenario, const Platform& platform) {
  require_platform_for_its_flags(scenario);
  const std::shared_ptr<const LoadedTraces> loaded =
      scenario.replay.loaded ? scenario.replay.loaded : load_traces(scenario.replay);
  const std::vector<Recording>& recordings = loaded->recordings;
  require_data_for_changes(scenario, recordings);
  Job job{.warnings = loaded->warnings};
  const RecoveredJob recovered(recordings, job.warnings);
  job.replay = facts_of(recordings, recovered);
  describe(job, scenario, recordings);

  Retimer retimer(recordings, platform, scenario.algorithm);
  ReplayOptions options{scenario.replay.capture_graph, scenario.overlap[Strategy::mc2]};
  if (scenario.is_platform_named) options.retime = std::ref(retimer);
  ReplayGraph built = replay_graph(recordings, recovered, options);
  job.graph = std::move(built.graph);
  job.recorded_fusions = std::move(built.fusions);
  if (scenario.is_platform_named) retimer.report(job);
  if (options.find_fusions && job.recorded_fusions.empty()) require_known_kinds(recordings);
  warn_of_idle_changes(job, scenario);
  warn_of_weak_ground(job, scenario, recordings);
  if (scenario.samples) job.recorded = loaded;
  return job;
}

}  // namespace overlapsim
