#include "sim/analysis/budget.hpp"
#include "sim/analysis/critical_path.hpp"
#include "sim/analysis/op_table.hpp"
#include "sim/analysis/utilisation.hpp"
#include "sim/engine/engine.hpp"
#include "tests/support/sketch.hpp"

namespace overlapsim::testing {
namespace {

///   compute: a 0-10, slack 10-14              a 17-18
///   comm:            gather 10-17
Sketch overlapping_step() {
  Sketch graph(8);
  const OpId a = graph.op("a", kernel_ms(10));
  graph.op("slack", kernel_ms(4));
  const OpId gather = graph.op("gather", collective_mb(CollectiveKind::all_gather, 800), {.after = {a}});
  graph.op("a", kernel_ms(1), {.after = {gather}});
  return graph;
}

Platform without_latency() { return round_platform({level(Topology::switched, {8}, 100, 0)}); }

TEST_CASE("communication is exposed while no kernel runs beside it") {
  const Sketch graph = overlapping_step();
  const Budget budget = budget_of(graph, simulate(graph, without_latency()), LaneId{0});
  CHECK(in_milliseconds(budget.parts[BudgetPart::compute]) == exactly(15));
  CHECK(in_milliseconds(budget.comm) == exactly(7));
  CHECK(in_milliseconds(budget.parts[BudgetPart::exposed_comm]) == exactly(3));
  CHECK(in_milliseconds(budget.exposed_by_name.at(graph.ops[2].name)) == exactly(3));
  REQUIRE(budget.exposed_comm.size() == 1);
  CHECK(in_milliseconds(budget.exposed_comm[0].start) == exactly(14));
  CHECK(in_milliseconds(budget.exposed_comm[0].end) == exactly(17));
}

TEST_CASE("a host copy is exposed only while neither compute nor communication runs") {
  Sketch graph = overlapping_step();
  graph.op("out", HostCopy{CopyDirection::to_host, gigabytes(1)}, {.stream = "copy"});  // From 0 to 20 ms.
  const Budget budget = budget_of(graph, simulate(graph, without_latency()), LaneId{0});
  CHECK(in_milliseconds(budget.parts[BudgetPart::host_transfer]) == exactly(2));
}

TEST_CASE("waiting for another stage is the bubble, and waiting for a peer is not") {
  Sketch graph(2);
  const OpId first = graph.op("first", delay_ms(3), {.ranks = {0}});
  graph.op("second", delay_ms(1), {.ranks = {1}, .after = {first}});
  const Timeline run = simulate(graph, round_platform());
  const LaneId last = last_to_finish(run);
  CHECK(run[last].ranks == std::vector{1});
  CHECK(in_milliseconds(budget_of(graph, run, last).parts[BudgetPart::idle]) == exactly(3));
  graph.ranks_per_stage = 1;
  CHECK(in_milliseconds(budget_of(graph, run, last).parts[BudgetPart::bubble]) == exactly(3));
}

TEST_CASE("the critical path leaves out what has slack, and the table adds up ops of one name") {
  const Sketch graph = overlapping_step();
  const Timeline run = simulate(graph, without_latency());
  const std::vector<SliceId> path = critical_path(run);
  CHECK(path == std::vector{SliceId{0}, SliceId{2}, SliceId{3}});

  const std::vector<OpRow> rows = op_table(graph, run, path);
  REQUIRE(rows.size() == 3);
  CHECK(rows[0].count == 2);
  CHECK(rows[0].flops == Flops{11e11});
  CHECK(in_milliseconds(rows[0].on_critical_path) == exactly(11));
  CHECK(rows[1].on_critical_path == Duration{0});
  CHECK(rows[2].bound == Bound::network);
}

TEST_CASE("utilisation is busy time over the step") {
  const Timeline run = simulate(overlapping_step(), without_latency(), {.samples = true});
  const Utilisation use = utilisation_of(run, LaneId{0});
  CHECK(use.compute == exactly(15.0 / 18));
  CHECK(use.hbm == exactly(1.4 / 18));
  CHECK(use.busiest_link.front() == exactly(7.0 / 18));

  const std::vector<Sample<double>> link = busiest_link_over_time(run, 0);
  REQUIRE(link.size() == 2);
  CHECK(in_milliseconds(link[0].time) == exactly(10));
  CHECK(link[0].value == exactly(1));
  CHECK(in_milliseconds(link[1].time) == exactly(17));
  CHECK(link[1].value == 0);
}

}  // namespace
}  // namespace overlapsim::testing
