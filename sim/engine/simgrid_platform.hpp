#pragma once

/// The network as a SimGrid platform: a host for each rank, a link for each direction of each cable, and a zone
/// that routes between them. Hosts and links are made when a route first needs them, so a large machine costs only
/// what a job touches.

#include <memory>
#include <span>
#include <vector>

#include "sim/core/id.hpp"
#include "sim/engine/geometry.hpp"

namespace simgrid::s4u {
class Engine;
class Host;
class Link;
}  // namespace simgrid::s4u

namespace overlapsim {

struct Link : Hop {
  Bandwidth bandwidth;
};

/// Counts links in the order that the platform made them.
using PlatformLinkId = Id<struct PlatformLinkTag>;

template <class LinkKey>
struct RouteOf {
  std::span<const LinkKey> links;  // Valid until the next route is asked for.
  Duration latency;
};

class SimGridPlatform {
 public:
  /// SimGrid allows one platform in a process. This returns the current one if it has these levels, and otherwise
  /// replaces it, which ends the life of all that the earlier one handed out.
  static SimGridPlatform& with_levels(const std::vector<Level>& levels);
  static void release();

  explicit SimGridPlatform(const std::vector<Level>& levels);
  SimGridPlatform(const SimGridPlatform&) = delete;
  SimGridPlatform& operator=(const SimGridPlatform&) = delete;
  ~SimGridPlatform();

  const Geometry& geometry() const { return geometry_; }
  simgrid::s4u::Host* host(Rank rank);

  /// The ranks must differ.
  RouteOf<PlatformLinkId> route(Rank source, Rank target);
  Link operator[](PlatformLinkId id) const;

 private:
  class Zone;

  Geometry geometry_;
  std::unique_ptr<simgrid::s4u::Engine> engine_;
  Zone* zone_;  // Owned by the engine.
  std::vector<simgrid::s4u::Host*> hosts_;
  std::vector<simgrid::s4u::Link*> found_;
};

}  // namespace overlapsim
