#include "traces/replay/host_causes.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace overlapsim {
namespace {

using Node = std::uint32_t;

struct Gap {
  Span span;
  std::optional<std::uint32_t> thread;

  Instant middle() const { return span.start + (span.end - span.start) / 2; }
};

/// Names gaps in the order of their middles. A span that covers most of a gap is open at its middle.
class GapNamer {
 public:
  explicit GapNamer(const Recording& recording) : recording_(recording), next_(recording.host_spans.begin()) {}

  std::string_view name(const Gap& gap) {
    for (; next_ != recording_.host_spans.end() && next_->start <= gap.middle(); ++next_) open_.push_back(*next_);
    std::erase_if(open_, [&](const HostSpan& span) { return span.end < gap.middle(); });
    // No program's calls nest so deep, and each open span is looked at for each gap. The outermost matter least.
    constexpr std::ptrdiff_t most_open = 1024;
    if (std::ssize(open_) > most_open) open_.erase(open_.begin(), open_.end() - most_open);
    const HostSpan* inner = nullptr;
    for (const HostSpan& span : open_) {
      const Instant covered = std::min(span.end, gap.span.end) - std::max(span.start, gap.span.start);
      if (2 * covered <= gap.span.end - gap.span.start || (gap.thread && span.thread && span.thread != gap.thread))
        continue;
      if (inner == nullptr || span.end - span.start <= inner->end - inner->start) inner = &span;
    }
    return inner != nullptr ? recording_.host_names[inner->name] : std::string_view();
  }

 private:
  const Recording& recording_;
  std::vector<HostSpan>::const_iterator next_;
  std::vector<HostSpan> open_;
};

Node last_to_end(const std::vector<Recording>& recordings, const RecoveredJob& job) {
  Node last = 0;
  for (std::size_t index = 0; index < recordings.size(); ++index) {
    for (Node node = job.first[index]; node < job.first[index] + recordings[index].events.size(); ++node) {
      if (job.spans[node].end >= job.spans[last].end) last = node;
    }
  }
  return last;
}

/// For each recording. The path runs through the last rank to arrive at a collective.
std::vector<std::vector<Gap>> gaps_on_path(const std::vector<Recording>& recordings, const RecoveredJob& job) {
  std::unordered_map<Node, Node> last_to_arrive;
  for (const Match& match : job.matches) {
    const Participant last =
        std::ranges::max(match.participants, {}, [&](Participant each) { return job.spans[job.node_of(each)].start; });
    for (const Participant each : match.participants) last_to_arrive[job.node_of(each)] = job.node_of(last);
  }
  std::vector<std::vector<Gap>> gaps(recordings.size());
  Node node = last_to_end(recordings, job);
  // No path is longer than this, even in a record whose times contradict each other.
  for (std::size_t length = 0; length < job.spans.size(); ++length) {
    if (const auto last = last_to_arrive.find(node); last != last_to_arrive.end()) node = last->second;
    const std::size_t index = job.recording_of(node);
    const Dependency* latest = job.latest_into(node);
    const Instant gap = job.gap_before(node);
    const HostMoment* moment = job.moment_of(node);
    // A launch's usual latency is not the host's doing, but a launch that takes long to get work out is.
    if (latest != nullptr && latest->cause == Cause::launch && gap > tolerance_of(recordings[index].format))
      moment = job.moment_of(latest->from);
    if (moment != nullptr && gap > Instant{0})
      gaps[index].push_back({{job.spans[node].start - gap, job.spans[node].start}, moment->thread});
    if (latest == nullptr) break;
    node = latest->from;
  }
  return gaps;
}

}  // namespace

std::vector<HostCause> host_causes(const std::vector<Recording>& recordings, const RecoveredJob& job) {
  std::map<std::string_view, HostCause> by_name;
  std::vector<std::vector<Gap>> gaps = gaps_on_path(recordings, job);
  for (std::size_t index = 0; index < recordings.size(); ++index) {
    std::ranges::sort(gaps[index], {}, &Gap::middle);
    GapNamer namer(recordings[index]);
    for (const Gap& gap : gaps[index]) {
      HostCause& cause = by_name[namer.name(gap)];
      cause.time += as_duration(gap.span.end - gap.span.start);
      ++cause.gaps;
    }
  }
  std::vector<HostCause> causes;
  causes.reserve(by_name.size());
  for (const auto& [name, cause] : by_name) causes.push_back({std::string(name), cause.time, cause.gaps});
  std::ranges::stable_sort(causes, std::greater<>(), &HostCause::time);
  return causes;
}

std::string host_activity(const Recording& recording, Span span) {
  return std::string(GapNamer(recording).name({span}));
}

}  // namespace overlapsim
