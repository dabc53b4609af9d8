#include "traces/replay/job_recovery.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"

namespace overlapsim {
namespace {

/// The graph would be refused anyway, but only after work that grows with the streams, and without naming the file.
void require_few_enough_streams(const Recording& recording) {
  std::int64_t threads = 0;
  for (const DeviceEvent& event : recording.events) {
    if (event.launch) threads = std::max<std::int64_t>(threads, recording.calls[event.launch->index].thread + 1);
  }
  const auto streams = static_cast<std::int64_t>(recording.streams.size());
  if (2 * streams + threads <= limits::streams) return;
  throw InputError(
      recording.source,
      fmt::format("its {} and {} pass the limit of {} streams: a replay takes two for a stream, and one "
                  "for a thread",
                  counted(streams, "stream"), counted(threads, "host thread"), with_commas(limits::streams)),
      "record a run with fewer of them");
}

/// In our own traces a send shows on its source alone, and what it feeds starts the moment that it ends.
void add_sends(const std::vector<Recording>& recordings, const RecoveredJob& job,
               std::vector<Dependency>& dependencies) {
  std::multimap<Instant, Participant> sends;
  for (std::size_t index = 0; index < recordings.size(); ++index) {
    const Recording& recording = recordings[index];
    for (std::uint32_t event = 0; recording.format == TraceFormat::overlapsim && event < recording.events.size();
         ++event) {
      const DeviceEvent& each = recording.events[event];
      if (each.collective && recording.collectives[each.collective->index].kind == CollectiveKind::send &&
          each.end > each.start) {
        sends.emplace(each.end, Participant{index, event});
      }
    }
  }
  for (std::size_t index = 0; !sends.empty() && index < recordings.size(); ++index) {
    for (std::uint32_t event = 0; event < recordings[index].events.size(); ++event) {
      const auto [first, end] = sends.equal_range(recordings[index].events[event].start);
      const auto from = std::find_if(first, end, [&](const auto& send) { return send.second.recording != index; });
      if (from != end)
        dependencies.push_back({job.node_of(from->second), job.first[index] + event, Cause::inferred_wait});
    }
  }
}

}  // namespace

RecoveredJob::RecoveredJob(const std::vector<Recording>& recordings, Warnings& warnings)
    : origin(first_start(recordings)) {
  std::vector<Dependency> dependencies;
  std::vector<std::uint32_t> to_visit;
  for (const Recording& recording : recordings) {
    require_few_enough_streams(recording);
    Recovered own;
    recover_device(recording, own);
    recover_host(recording, origin, own);
    const std::uint32_t offset = first.emplace_back(static_cast<std::uint32_t>(spans.size()));
    spans.insert(spans.end(), own.spans.begin(), own.spans.end());
    moments.push_back(std::move(own.moments));
    for (const Dependency& each : own.dependencies)
      dependencies.push_back({offset + each.from, offset + each.to, each.cause});
    is_needed.resize(offset + recording.events.size(), true);
    is_needed.resize(spans.size(), false);
    for (std::uint32_t event = 0; event < recording.events.size(); ++event) to_visit.push_back(offset + event);
  }
  matches = match_collectives(
      recordings, [&](Participant each) { return spans[node_of(each)]; }, warnings);
  add_sends(recordings, *this, dependencies);
  into = Grouped(dependencies, spans.size(), [](const Dependency& each) { return each.to; });
  while (!to_visit.empty()) {
    const std::uint32_t node = to_visit.back();
    to_visit.pop_back();
    for (const Dependency& each : into[node]) {
      if (!is_needed[each.from]) to_visit.push_back(each.from);
      is_needed[each.from] = true;
    }
  }
}

std::size_t RecoveredJob::recording_of(std::uint32_t node) const {
  return std::ranges::upper_bound(first, node) - first.begin() - 1;
}

const HostMoment* RecoveredJob::moment_of(std::uint32_t node) const {
  const std::size_t recording = recording_of(node);
  const std::size_t from_end = (recording + 1 < first.size() ? first[recording + 1] : spans.size()) - node;
  const std::vector<HostMoment>& own = moments[recording];
  return from_end <= own.size() ? &own[own.size() - from_end] : nullptr;
}

const Dependency* RecoveredJob::latest_into(std::uint32_t node) const {
  const std::span<const Dependency> all = into[node];
  return all.empty()
             ? nullptr
             : &*std::ranges::max_element(all, {}, [&](const Dependency& each) { return spans[each.from].end; });
}

Instant RecoveredJob::gap_before(std::uint32_t node) const {
  const Dependency* latest = latest_into(node);
  return std::max(Instant{0}, spans[node].start - (latest != nullptr ? spans[latest->from].end : origin));
}

}  // namespace overlapsim
