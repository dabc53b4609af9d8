#pragma once

#include <map>
#include <set>

#include "sim/study/job.hpp"

namespace overlapsim {

/// Times each kind of recorded collective alone on the platform.
class Retimer {
 public:
  Retimer(const std::vector<Recording>& recordings, const Platform& platform, Algorithm algorithm)
      : platform_(platform), algorithm_(algorithm) {
    for (const Recording& recording : recordings) traced_.insert(*recording.rank);
  }

  std::optional<Duration> operator()(const Recording& recording, const RecordedCollective& collective);

  /// Says what was timed. Throws InputError if nothing could be.
  void report(Job& job) const;

 private:
  struct Timing {
    std::optional<Duration> time;
    std::optional<int> assumed_size;
    bool has_absent_ranks = false;
  };

  /// Routing a group costs far more than running it, so all of its collectives share one graph.
  void time_all_of(const Recording& recording);

  /// Empty if the trace does not tell. What had to be assumed goes into `timing`.
  std::vector<Rank> group_of(const Recording& recording, const RecordedCollective& collective, Timing& timing) const;

  void time_in_turn(const std::vector<Rank>& ranks, const std::vector<const RecordedCollective*>& collectives);

  const Platform& platform_;
  Algorithm algorithm_;
  std::set<Rank> traced_;
  std::map<const RecordedCollective*, Timing> timings_;
  std::map<int, std::int64_t> by_assumed_size_;
  std::int64_t with_absent_ranks_ = 0;
  std::int64_t retimed_ = 0;
  std::int64_t kept_ = 0;
};

}  // namespace overlapsim
