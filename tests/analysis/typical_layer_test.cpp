#include "sim/analysis/typical_layer.hpp"

#include "sim/engine/engine.hpp"
#include "tests/support/sketch.hpp"

namespace overlapsim::testing {
namespace {

TEST_CASE("a layer opens with the collective that its first kernel waits for") {
  // The gather runs from 0 to 5 ms, and the layer before hides the first 2.
  Sketch graph(2);
  graph[graph.op("before", kernel_ms(2))].layer = 0;
  const OpId gather = graph.op("gather", collective_mb(CollectiveKind::all_gather, 1));
  graph[gather].fixed_time = milliseconds(5);
  graph[gather].layer = 1;
  graph[graph.op("matmul", kernel_ms(1), {.after = {gather}})].layer = 1;
  const std::optional<LayerPeriod> layer = typical_layer(graph, simulate(graph, round_platform()), LaneId{0});
  REQUIRE(layer);
  CHECK(in_milliseconds(layer->start) == exactly(2));
  CHECK(in_milliseconds(layer->end) == exactly(6));
}

TEST_CASE("the typical layer is the middle one of the longest phase, to the end of its last collective") {
  // Five layers take 2 + 1 ms each forward, and 4 + 1 backward: the third of those runs from 25 to 30 ms.
  Sketch graph(2);
  std::vector<OpId> last;
  for (const Phase phase : {Phase::forward, Phase::backward}) {
    for (int layer = 0; layer < 5; ++layer) {
      const OpId kernel = graph.op("kernel", kernel_ms(phase == Phase::forward ? 2 : 4), {.after = last});
      last = {graph.op("sync", collective_mb(CollectiveKind::all_reduce, 1), {.after = {kernel}})};
      graph[last.front()].fixed_time = milliseconds(1);
      for (const OpId id : {kernel, last.front()}) {
        graph[id].layer = layer;
        graph[id].phase = phase;
      }
    }
  }
  const std::optional<LayerPeriod> layer = typical_layer(graph, simulate(graph, round_platform()), LaneId{0});
  REQUIRE(layer);
  CHECK(graph[layer->first_kernel].layer == 2);
  CHECK(in_milliseconds(layer->start) == exactly(25));
  CHECK(in_milliseconds(layer->end) == exactly(30));
}

}  // namespace
}  // namespace overlapsim::testing
