#include "sim/study/rewrites.hpp"

#include <fmt/core.h>

#include "sim/engine/engine.hpp"
#include "sim/overlap/algorithm.hpp"
#include "sim/overlap/compress.hpp"
#include "sim/overlap/cost_tables.hpp"
#include "sim/overlap/dual_batch.hpp"
#include "sim/overlap/host.hpp"
#include "sim/overlap/kv_swap.hpp"
#include "sim/overlap/recorded_mc2.hpp"
#include "sim/overlap/serial.hpp"
#include "sim/overlap/swap.hpp"
#include "sim/study/mc2_predictor.hpp"

namespace overlapsim {
namespace {

using enum Strategy;

constexpr EnumMap<Strategy, std::string_view> needs{
    {"", "", "layers with two tokens or more, and collectives between their kernels",
     "a matmul (with a shape, in a graph file) that feeds a collective, or is fed by one",
     "activations that wait for a backward pass, or --swap-kv",
     "activations that wait for a backward pass; a KV cache moves with --swap-kv"}};

/// What changes the time of ops, whichever strategy made them.
Graph retimed(Graph graph, const Scenario& scenario, const Platform& platform, Warnings& warnings) {
  if (scenario.costs == Costs::tables) graph = with_table_costs(std::move(graph), platform, warnings);
  for (const Scale& scale : scenario.scales) {
    if (scale.target != Scale::Target::rank) graph = scaled(std::move(graph), scale, warnings);
  }
  return graph;
}

/// Returns whether it found anything to rewrite.
bool adopt(Job& job, Rewritten rewritten) {
  job.graph = std::move(rewritten.graph);
  if (!rewritten.summary.empty()) job.rewrites.push_back(rewritten.summary);
  return !rewritten.summary.empty();
}

void stow_tensors(Job& job, const Scenario& scenario, const Device& device, const Simulator& simulate_part) {
  const Strategies& wanted = scenario.overlap;
  if (scenario.swap_kv > 0) {
    std::optional<Codec> codec;
    if (wanted[compress]) codec.emplace(device, scenario.kv_dtype.value_or(DType::bf16), scenario.codec);
    if (!adopt(job, with_kv_swap(std::move(job.graph), scenario.swap_kv, codec))) {
      throw InputError("--swap-kv", "the job has no KV cache", "leave the flag out");
    }
    job.applied[compress] = wanted[compress];
    job.applied[swap] = wanted[swap];
    return;
  }
  if (wanted[compress]) {
    const Codec codec(device, activation_type(scenario.dtype), scenario.codec);
    job.applied[compress] = adopt(job, with_compression(std::move(job.graph), codec, simulate_part));
  }
  if (wanted[swap] || scenario.swap_attention) {
    job.applied[swap] = adopt(job, with_swap(std::move(job.graph), scenario.swap_attention, device, simulate_part));
  }
}

void add_linear_prediction(Job& job, const Platform& platform) {
  if (!platform.tables.mc2_weight || !job.seq_length) return;
  const Layout& layout = job.model->layout;
  const Duration exposed = predicted_exposed(*platform.tables.mc2_weight, *job.seq_length, layout.tp,
                                             std::int64_t{layout.cp} * layout.ulysses, layout.pp);
  job.rewrites.push_back(
      fmt::format("MindSpeed's linear predictor leaves {} of a fused collective exposed.", to_text(exposed)));
}

void warn_of_idle_flags(Job& job, const Scenario& scenario) {
  Strategies wanted = scenario.overlap;
  wanted[swap] = wanted[swap] || scenario.swap_attention;
  for (const Strategy strategy : {dual_batch, mc2, compress, swap}) {
    if (!wanted[strategy] || job.applied[strategy]) continue;
    const std::string_view need =
        job.replay ? "a kernel named like a matmul right before an all-reduce, reduce-scatter or all-to-all, or right "
                     "after an all-gather or all-to-all"
                   : needs[strategy];
    job.warnings.push_back(fmt::format("{} finds nothing to rewrite: it needs {}.", name_of(strategy), need));
  }
  Warnings& idle = job.idle_strategy_flags;
  if (scenario.mc2_tiles && !wanted[mc2]) idle.emplace_back("--mc2-tiles has no effect without --overlap mc2.");
  if (scenario.codec != CodecRatios{} && !wanted[compress] && !job.compressed_bytes)
    idle.emplace_back("The codec's ratios have no effect without --overlap compress.");
  job.warnings.insert(job.warnings.end(), idle.begin(), idle.end());
}

}  // namespace

void rewrite(Job& job, const Scenario& scenario, const Platform& platform) {
  const Strategies& wanted = scenario.overlap;
  require_compatible(wanted);
  const Simulator simulate_part = [&](Graph part) {
    Warnings of_no_interest;
    return simulate(retimed(std::move(part), scenario, platform, of_no_interest), platform);
  };
  if (!job.replay) job.graph = with_algorithm(std::move(job.graph), scenario.algorithm, job.warnings);
  job.graph = with_elementwise_traffic(std::move(job.graph), job.runtime.costs.elementwise_traffic);
  if (wanted[dual_batch]) job.applied[dual_batch] = adopt(job, with_dual_batch(std::move(job.graph), platform.device));
  if (wanted[mc2]) {
    Tiled tiled = job.replay ? with_recorded_mc2(std::move(job.graph), job.recorded_fusions, platform.device,
                                                 scenario.mc2_tiles, simulate_part)
                             : with_mc2(std::move(job.graph), scenario.mc2_tiles, simulate_part);
    job.graph = std::move(tiled.graph);
    job.tiles = std::move(tiled.choices);
    job.applied[mc2] = !job.tiles.empty();
    add_linear_prediction(job, platform);
    if (job.replay && job.applied[mc2]) {
      job.warnings.push_back(
          fmt::format("A trace has no shapes, so tiles pay launches and compute units as on {}, and nothing for "
                      "reading weights again. A matmul that is bound by HBM would gain less, or lose.",
                      platform.name));
    }
  }
  stow_tensors(job, scenario, platform.device, simulate_part);
  if (const auto borrowed = borrowed_codec_rates(platform.device);
      borrowed && (job.applied[compress] || job.compressed_bytes)) {
    job.assumptions.push_back(*borrowed);
  }
  if (job.applied[swap] || scenario.swap_kv > 0)
    job.assumptions.emplace_back("Each device has its host link to itself, and the host's memory has no limit.");
  if (wanted[none]) {
    job.graph = without_overlap(std::move(job.graph));
    job.applied[none] = true;
    job.assumptions.emplace_back("Each device runs one op at a time (--overlap none).");
  }
  warn_of_idle_flags(job, scenario);

  job.graph = with_host(std::move(job.graph), job.runtime.costs, job.most_captured);
  job.graph = retimed(std::move(job.graph), scenario, platform, job.warnings);
  for (const Scale& scale : scenario.scales) {
    if (scale.target == Scale::Target::rank) job.graph = scaled(std::move(job.graph), scale, job.warnings);
    job.assumptions.push_back(fmt::format("Times are multiplied by --scale {}.", scale.text));
  }
}

}  // namespace overlapsim
