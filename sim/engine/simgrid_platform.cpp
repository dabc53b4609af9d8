#include "sim/engine/simgrid_platform.hpp"

#include <array>
#include <csignal>
#include <exception>
#include <optional>
#include <unordered_map>
#include <utility>

#include <boost/container_hash/hash.hpp>
#include <fmt/core.h>
#include <simgrid/kernel/routing/NetPoint.hpp>
#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Link.hpp>
#include <xbt/log.h>

namespace overlapsim {
namespace {

namespace s4u = simgrid::s4u;
namespace routing = simgrid::kernel::routing;

std::unique_ptr<s4u::Engine> start_engine() {
  // SimGrid takes over Ctrl-C and crashes to list its actors, of which there are none here.
  std::array<std::pair<int, struct sigaction>, 3> handlers{{{SIGINT, {}}, {SIGSEGV, {}}, {SIGBUS, {}}}};
  for (auto& [signal, handler] : handlers) sigaction(signal, nullptr, &handler);
  const std::terminate_handler on_terminate = std::get_terminate();
  xbt_log_control_set("root.thresh:critical");
  auto engine = std::make_unique<s4u::Engine>("overlapsim");
  for (const auto& [signal, handler] : handlers) sigaction(signal, &handler, nullptr);
  std::set_terminate(on_terminate);

  // The defaults model TCP on a wide-area network, and round time to a nanosecond. Settings outlive an engine, and
  // SimGrid aborts if they are made again.
  static bool is_configured = false;
  if (!std::exchange(is_configured, true)) {
    for (const char* setting :
         {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0", "surf/precision:1e-13"}) {
      s4u::Engine::set_config(setting);
    }
  }
  return engine;
}

std::optional<SimGridPlatform>& current_platform() {
  // Never destroyed: SimGrid's own statics may be gone by then, and the process is ending anyway.
  static auto& current = *new std::optional<SimGridPlatform>;
  return current;
}

/// The number of each hop's link, once it has one.
class HopTable {
 public:
  explicit HopTable(std::size_t levels) : at_switches_(levels) {}

  std::optional<PlatformLinkId>& operator[](const Hop& hop) {
    if (hop.from != Hop::the_switch && hop.to != Hop::the_switch) return between_ports_[{hop.level, hop.from, hop.to}];
    const int place = hop.to == Hop::the_switch ? 2 * hop.from : 2 * hop.to + 1;
    auto& links = at_switches_[hop.level];
    if (place >= std::ssize(links)) links.resize(place + 1);
    return links[place];
  }

 private:
  using Key = std::array<int, 3>;

  // Large jobs are on switches, where a hash table of their links would not fit in the cache.
  std::vector<std::vector<std::optional<PlatformLinkId>>> at_switches_;
  std::unordered_map<Key, std::optional<PlatformLinkId>, boost::hash<Key>> between_ports_;
};

}  // namespace

/// SimGrid's nested zones leave through one gateway, whereas here each device has its own link on every level.
/// So all levels are one zone.
class SimGridPlatform::Zone : public routing::NetZoneImpl {
 public:
  explicit Zone(const Geometry& geometry)
      : NetZoneImpl("platform"), geometry_(geometry), ids_(geometry.levels().size()) {}

  s4u::Host* add_host(Rank rank) {
    ranks_.push_back(rank);  // A host's id in its zone counts up from 0.
    return create_host(fmt::format("rank{}", rank), {1.0})->seal();
  }

  Link link(PlatformLinkId id) const {
    return {links_[id.index].hop, Bandwidth{links_[id.index].link->get_bandwidth()}};
  }
  std::span<const PlatformLinkId> last_route() const { return last_route_; }

 private:
  struct Made {
    s4u::Link* link;
    Hop hop;
  };

  void get_local_route(const routing::NetPoint* source, const routing::NetPoint* target, routing::Route* route,
                       double* latency) override {
    hops_.clear();
    last_route_.clear();
    geometry_.append_route(ranks_[source->id()], ranks_[target->id()], hops_);
    for (const Hop& hop : hops_) {
      const s4u::Link* link = links_[last_route_.emplace_back(link_for(hop)).index].link;
      route->link_list_.push_back(link->get_impl());
      if (latency != nullptr) *latency += link->get_latency();
    }
  }

  PlatformLinkId link_for(const Hop& hop) {
    std::optional<PlatformLinkId>& id = ids_[hop];
    if (!id) {
      id.emplace(links_.size());
      const Level& level = geometry_.levels()[hop.level];
      s4u::Link* link =
          create_link(fmt::format("{}:{}>{}", hop.level, hop.from, hop.to), {level.delivered_bandwidth().value});
      links_.push_back({link->set_latency(level.hop_latency.value)->seal(), hop});
    }
    return *id;
  }

  const Geometry& geometry_;
  std::vector<Rank> ranks_;
  std::vector<Hop> hops_;
  std::vector<PlatformLinkId> last_route_;
  std::vector<Made> links_;
  HopTable ids_;
};

SimGridPlatform& SimGridPlatform::with_levels(const std::vector<Level>& levels) {
  std::optional<SimGridPlatform>& current = current_platform();
  if (!current || current->geometry().levels() != levels) current.emplace(levels);
  return *current;
}

void SimGridPlatform::release() { current_platform().reset(); }

SimGridPlatform::SimGridPlatform(const std::vector<Level>& levels)
    : geometry_(levels), engine_(start_engine()), zone_(new Zone(geometry_)) {}

SimGridPlatform::~SimGridPlatform() = default;

s4u::Host* SimGridPlatform::host(Rank rank) {
  if (rank >= std::ssize(hosts_)) hosts_.resize(rank + 1);
  if (hosts_[rank] == nullptr) hosts_[rank] = zone_->add_host(rank);
  return hosts_[rank];
}

RouteOf<PlatformLinkId> SimGridPlatform::route(Rank source, Rank target) {
  Duration latency;
  found_.clear();
  host(source)->route_to(host(target), found_, &latency.value);
  return {zone_->last_route(), latency};
}

Link SimGridPlatform::operator[](PlatformLinkId id) const { return zone_->link(id); }

}  // namespace overlapsim
