#include "sim/analysis/periods.hpp"

#include "sim/engine/engine.hpp"
#include "tests/support/sketch.hpp"

namespace overlapsim::testing {
namespace {

RolePeriod period_ms(double start, double end, Role role) { return {{milliseconds(start), milliseconds(end)}, role}; }

TEST_CASE("communication is exposed between kernels, in one piece where two collectives meet") {
  const std::vector<Period> exposed =
      exposed_periods({period_ms(6, 9, Role::comm), period_ms(0, 4, Role::matmul), period_ms(2, 6, Role::comm),
                       period_ms(7, 8, Role::attention), period_ms(4, 20, Role::host_copy)});
  REQUIRE(exposed.size() == 2);
  CHECK(exposed[0].start == milliseconds(4));
  CHECK(exposed[0].end == milliseconds(7));
  CHECK(exposed[1].start == milliseconds(8));
  CHECK(exposed[1].end == milliseconds(9));
}

TEST_CASE("the middle layer runs from its first kernel to the end of its last collective, in its first pass") {
  // Each layer is a kernel of 2 ms and then a collective of 1 ms, so layer 2 of 5 takes from 6 to 9 ms.
  Sketch graph(2);
  std::vector<OpId> last;
  for (const Phase phase : {Phase::forward, Phase::backward}) {
    for (int layer = 0; layer < 5; ++layer) {
      const OpId kernel = graph.op("kernel", kernel_ms(2), {.after = last});
      last = {graph.op("sync", collective_mb(CollectiveKind::all_reduce, 1), {.after = {kernel}})};
      graph[last.front()].fixed_time = milliseconds(1);
      for (const OpId id : {kernel, last.front()}) {
        graph[id].layer = layer;
        graph[id].phase = phase;
      }
    }
  }
  const std::optional<LayerPeriod> layer = middle_layer(graph, simulate(graph, round_platform()), LaneId{0});
  REQUIRE(layer);
  CHECK(graph[layer->first_op].layer == 2);
  CHECK(in_milliseconds(layer->start) == exactly(6));
  CHECK(in_milliseconds(layer->end) == exactly(9));
}

}  // namespace
}  // namespace overlapsim::testing
