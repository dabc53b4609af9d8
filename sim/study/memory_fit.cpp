#include "sim/study/memory_fit.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "sim/analysis/memory_shares.hpp"
#include "sim/core/limits.hpp"
#include "sim/study/study.hpp"

namespace overlapsim {
namespace {

/// A change that frees less than this share of the peak is not worth its cost, unless it makes the job fit.
constexpr double least_gain = 0.1;
constexpr int most_changes = 40;

/// Changes a scenario towards less memory, or returns false.
using Remedy = std::function<bool(Scenario&)>;

Remedy doubling(Count Parallelism::*size, std::int64_t most = limits::ranks) {
  return [=](Scenario& scenario) { return (*(scenario.parallelism.*size) *= 2) <= most; };
}

/// Moves a factor of two from one size to another.
Remedy trading(Count Parallelism::*from, const Remedy& to) {
  return [=](Scenario& scenario) {
    std::int64_t& size = *(scenario.parallelism.*from);
    return std::exchange(size, size / 2) % 2 == 0 && to(scenario);
  };
}

Remedy halving(Count Scenario::*size, std::int64_t at_first) {
  return [=](Scenario& scenario) { return (scenario.*size).emplace((scenario.*size).value_or(at_first) / 2) > 0; };
}

/// Those that need no more devices come first, and tensor parallelism stays within the innermost level.
std::vector<Remedy> remedies_for(const Scenario& given, const Result& result) {
  const bool is_training = given.command == Command::train;
  const std::vector<Level>& network = result.platform.network;
  constexpr std::int64_t usual_node = 8;
  const std::int64_t node = network.empty() ? usual_node : network[0].members().value_or(usual_node);
  const Remedy wider = doubling(&Parallelism::tp, node);
  const Remedy more_experts = doubling(&Parallelism::ep);
  const Remedy more_replicas = [=](Scenario& scenario) {
    if (is_training) scenario.training.state.zero = std::max(1, scenario.training.state.zero);
    return doubling(&Parallelism::dp)(scenario);
  };
  const Remedy experts_on_more = [=](Scenario& scenario) { return more_replicas(scenario) && more_experts(scenario); };

  std::vector<Remedy> remedies;
  if (is_training) {
    remedies = {[](Scenario& scenario) { return std::exchange(scenario.training.schedule, {}) == Schedule::gpipe; },
                [](Scenario& scenario) { return scenario.training.state.zero++ == 0; },
                [](Scenario& scenario) { return !std::exchange(scenario.parallelism.sequence_parallel, true); },
                halving(&Scenario::micro_batch_size, 1),
                [](Scenario& scenario) {
                  return std::exchange(scenario.training.recomputation, {Recompute::full}).kind != Recompute::full;
                }};
  } else if (given.command != Command::decode) {
    const auto pieces = given.command == Command::prefill ? &Scenario::micro_batch_size : &Scenario::prefill_batch_size;
    remedies = {halving(pieces, *result.job.batch / *given.parallelism.dp)};
  }
  remedies.insert(remedies.end(), {more_experts, trading(&Parallelism::dp, wider),
                                   trading(&Parallelism::tp, experts_on_more), experts_on_more, wider, more_replicas});
  if (is_training || given.command == Command::prefill) remedies.push_back(doubling(&Parallelism::cp));
  remedies.push_back(doubling(&Parallelism::pp));
  return remedies;
}

/// With every size that a remedy may change written out.
Scenario spelled_out(Scenario scenario, const Result& result) {
  const Layout& layout = result.job.model->layout;
  Parallelism& sizes = scenario.parallelism;
  sizes.tp = layout.tp;
  sizes.dp = layout.dp;
  sizes.pp = layout.pp;
  sizes.ep = layout.ep;
  sizes.cp = layout.cp;
  return scenario;
}

std::string changed_flags(const Scenario& given, const Scenario& changed) {
  std::string flags;
  const auto add = [&](std::string_view flag, Count before, Count after) {
    if (before != after) flags += fmt::format("{} {} ", flag, *after);
  };
  const Parallelism& from = given.parallelism;
  const Parallelism& to = changed.parallelism;
  add("--tp", from.dp == to.dp ? from.tp : Count{}, to.tp);  // The default model's tp follows dp.
  add("--cp", from.cp, to.cp);
  add("--pp", from.pp, to.pp);
  add("--dp", from.dp, to.dp);
  add("--ep", from.ep, to.ep);
  add("--zero", given.training.state.zero, changed.training.state.zero);
  add("--micro-batch-size", given.micro_batch_size, changed.micro_batch_size);
  add("--prefill-batch-size", given.prefill_batch_size, changed.prefill_batch_size);
  if (from.sequence_parallel != to.sequence_parallel) flags += "--sequence-parallel ";
  if (given.training.schedule != changed.training.schedule) flags += "--schedule 1f1b ";
  if (given.training.recomputation.kind != changed.training.recomputation.kind) flags += "--recompute full ";
  return flags;
}

/// Takes the first remedy that helps, again and again.
std::optional<std::string> flags_that_fit(const Scenario& scenario, const Result& result) {
  if (!result.job.model) return std::nullopt;
  const Bytes capacity = result.platform.device.hbm_capacity;
  const Scenario given = spelled_out(scenario, result);
  const std::vector<Remedy> remedies = remedies_for(given, result);
  Scenario best = given;
  Bytes peak = result.memory().peak;
  const auto helps = [&](const Remedy& remedy) {
    Scenario tried = best;
    tried.parallelism.devices.reset();
    const std::optional<Bytes> found = remedy(tried) ? peak_memory_of(tried, result.platform) : std::nullopt;
    if (!found || *found > std::max(capacity, (1 - least_gain) * peak)) return false;
    best = std::move(tried);
    peak = *found;
    return true;
  };
  for (int changes = 0; peak > capacity; ++changes) {
    if (changes == most_changes || std::ranges::none_of(remedies, helps)) return std::nullopt;
  }
  const Parallelism& sizes = best.parallelism;
  const std::int64_t devices = *sizes.tp * *sizes.dp * *sizes.pp * sizes.cp.value_or(1) * sizes.ulysses.value_or(1);
  const std::string world = given.parallelism.devices ? fmt::format("--devices {} ", devices) : "";
  return fmt::format("{}{}would fit, on {}, if added to the command", changed_flags(given, best), world,
                     counted(devices, "device"));
}

}  // namespace

JobError out_of_memory(const Scenario& scenario, const Result& result) {
  std::vector<std::string> lines;
  for (const MemoryShare& share : memory_shares(result.memory())) {
    lines.push_back(fmt::format("{:<16}{:>9}", share.label, to_text(share.size)));
  }
  std::string fix = flags_that_fit(scenario, result).value_or("make the job smaller");
  if (result.max_batch_size > 0) fix += fmt::format("; or lower --batch-size to {}", *result.max_batch_size);
  const std::string layout = result.job.model ? fmt::format(" under {}", result.job.model->layout.text()) : "";
  return {"out of memory",
          fmt::format("rank {} needs {}{}, which is {} more than the {} of one {}",
                      result.timeline[result.fullest].ranks.front(), to_text(result.memory().peak), layout,
                      to_text(result.memory().peak - result.platform.device.hbm_capacity),
                      to_text(result.platform.device.hbm_capacity), result.platform.name),
          fix + "; or add --allow-oom to see the time anyway", lines};
}

}  // namespace overlapsim
