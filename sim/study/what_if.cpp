#include "sim/study/what_if.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "platforms/kernel_cost.hpp"
#include "sim/analysis/comparison.hpp"
#include "sim/study/study.hpp"

namespace overlapsim {
namespace {

struct Variant {
  std::string label;
  std::string flags;
  Scenario scenario;
};

WhatIfRow row_of(std::string label, std::string flags, const Result& result) {
  if (!result.fits()) flags += flags.empty() ? "--allow-oom" : " --allow-oom";
  return {.label = std::move(label),
          .flags = std::move(flags),
          .step = result.step(),
          .exposed_comm = result.budget.parts[BudgetPart::exposed_comm],
          .peak = result.memory().peak,
          .fits = result.fits()};
}

Variant scaled_variant(std::string label, std::string_view scale, const Scenario& scenario) {
  Variant variant{std::move(label), fmt::format("--scale {}", scale), scenario};
  variant.scenario.scales.push_back(parse_scale(scale));
  return variant;
}

/// Recorded times do not follow a platform's rates.
std::vector<Variant> bounds_of_replay(const Scenario& scenario, const Result& given) {
  std::vector<Variant> bounds{scaled_variant("kernels twice as fast", "compute=0.5", scenario),
                              scaled_variant("a free host", "host=0", scenario)};
  if (given.budget.comm == Duration{0}) return bounds;
  bounds.push_back(scaled_variant("a free network", "comm=0", scenario));
  bounds.push_back(scaled_variant("communication twice as fast", "comm=0.5", scenario));
  return bounds;
}

/// Strategies that a flag of their own asks for.
std::vector<Variant> other_changes(const Scenario& scenario, const Result& given) {
  Variant variant{.scenario = scenario};
  const MemoryLedger& memory = given.memory();
  const double excess = (memory.peak - given.platform.device.hbm_capacity) / memory.at_peak[MemoryUse::kv_cache];
  if (scenario.command == Command::train && !scenario.swap_attention) {
    variant = {"swap-attention", "--swap-attention", scenario};
    variant.scenario.swap_attention = true;
  } else if (given.job.replay && !scenario.replay.capture_graph && given.job.replay->dependencies[Cause::launch] > 0) {
    variant = {"a captured graph", "--capture-graph", scenario};
    variant.scenario.replay.capture_graph = true;
  } else if (scenario.swap_kv == 0 && excess > 0 && excess < 1) {
    // Two layers' shares are on their way in at any time.
    const double share =
        std::min(1.0, std::ceil(100 * excess * (1 + 2.5 / static_cast<double>(given.job.model->model.layers))) / 100);
    variant = {"swap-kv", fmt::format("--swap-kv {}", share), scenario};
    variant.scenario.swap_kv = share;
  }
  return variant.label.empty() ? std::vector<Variant>{} : std::vector{variant};
}

std::vector<Variant> bounds_of(const Scenario& scenario, const Result& given) {
  if (given.job.replay) return bounds_of_replay(scenario, given);
  const Platform& platform = given.platform;
  std::vector<Variant> bounds;
  const auto set = [&](std::string_view label, const std::string& path, const std::string& value) {
    if (bounds.empty() || bounds.back().label != label) bounds.push_back({std::string(label), "", scenario});
    bounds.back().flags += fmt::format("{}--set {}={}", bounds.back().flags.empty() ? "" : " ", path, value);
    bounds.back().scenario.settings.push_back(parse_setting(fmt::format("{}={}", path, value)));
  };
  const auto twice = [](Bandwidth rate) { return fmt::format("{:.12g}GB/s", 2 * rate / gigabytes_per_second(1)); };
  if (given.budget.comm > Duration{0}) bounds.push_back(scaled_variant("a free network", "comm=0", scenario));
  for (std::size_t level = 0; level < platform.network.size(); ++level) {
    if (given.timeline.link_bytes[level] == Bytes{0}) continue;
    set("twice the link bandwidth", fmt::format("network.{}.link_bandwidth", level),
        twice(platform.network[level].link_bandwidth));
  }
  if (given.budget.parts[BudgetPart::host_transfer] > Duration{0}) {
    set("twice the host bandwidth", "device.host_bandwidth", twice(platform.device.host_bandwidth));
  }
  set("twice the HBM bandwidth", "device.hbm_bandwidth", twice(platform.device.hbm_bandwidth));
  EnumMap<DType, bool> is_doubled;
  for (const DType dtype : arithmetic_of(given.job.graph)) {
    const DType unit = arithmetic_type(platform.device, dtype);
    if (std::exchange(is_doubled[unit], true)) continue;
    set("twice the compute rate", fmt::format("device.tflops.{}", name_of(unit)),
        fmt::format("{:.12g}", 2 * *platform.device.peak[unit] / teraflops(1)));
  }
  return bounds;
}

bool is_held_up_by_launches(const Result& result) {
  const Duration waiting = result.budget.parts[BudgetPart::host];
  Duration on_path;
  for (const SliceId id : result.critical_path) {
    if (result.job.graph[result.timeline[id].op].role == Role::host) on_path += result.timeline[id].length();
  }
  return result.job.model && on_path > 0.9 * result.step() && waiting > 0.1 * result.step();
}

class Study {
 public:
  explicit Study(const Scenario& scenario)
      : scenario_(scenario),
        study_{evaluate(scenario, load_platform(scenario.platform, scenario.settings))},
        budget_(study_.given.job.graph, study_.given.budget) {}

  WhatIf run() && {
    study_.rows.push_back(row_of("as given", "", study_.given));
    // A strategy's own flags take effect in its rows.
    for (const std::string& warning : study_.given.job.idle_strategy_flags)
      std::erase(study_.given.job.warnings, warning);
    if (study_.given.job.replay) study_.inapplicable = {Strategy::dual_batch, Strategy::compress, Strategy::swap};
    for (const std::string_view names : {"none", "async", "mc2", "dual-batch", "compress", "swap", "dual-batch+mc2",
                                         "compress+swap", "mc2+compress", "mc2+swap"}) {
      try_strategies(parse_strategies(names));
    }
    for (const Variant& change : other_changes(scenario_, study_.given)) {
      Result result = evaluate(change.scenario, study_.given.platform);
      if (result.job.replay) add_assumptions_of(result.job);
      if (!change.scenario.swap_attention || result.job.applied[Strategy::swap])
        add_row(change, std::move(result), /*is_bound=*/false);
    }
    for (const Variant& bound : bounds_of(scenario_, study_.given)) {
      add_row(bound, evaluate(bound.scenario, load_platform(scenario_.platform, bound.scenario.settings)),
              /*is_bound=*/true);
    }
    std::stable_sort(study_.rows.begin() + 1, study_.rows.end(),
                     [](const auto& a, const auto& b) { return a.step < b.step; });
    return std::move(study_);
  }

 private:
  void try_strategies(const Strategies& strategies) {
    const bool swaps_anyway = strategies[Strategy::swap] && scenario_.swap_kv > 0;
    const auto is_wanted = [&](Strategy strategy) { return strategies[strategy]; };
    if (strategies == scenario_.overlap || swaps_anyway || std::ranges::any_of(study_.inapplicable, is_wanted)) return;
    Variant variant{to_text(strategies), "--overlap " + to_text(strategies), scenario_};
    variant.scenario.overlap = strategies;
    std::optional<Result> result;
    try {
      result = evaluate(variant.scenario, study_.given.platform);
    } catch (const InputError& error) {  // The job itself ran, so this is a limit of the strategy's.
      study_.given.job.warnings.push_back(fmt::format("{} was left out: {}", variant.label, error.headline()));
      return;
    }
    const std::size_t known = study_.inapplicable.size();
    for (const Strategy strategy : all_of_enum<Strategy>()) {
      if (strategies[strategy] && !result->job.applied[strategy]) study_.inapplicable.push_back(strategy);
    }
    if (study_.inapplicable.size() == known) add_row(variant, *std::move(result), /*is_bound=*/false);
  }

  void add_assumptions_of(const Job& job) {
    std::vector<std::string>& known = study_.given.job.assumptions;
    std::ranges::copy_if(job.assumptions, std::back_inserter(known),
                         [&](const std::string& sentence) { return std::ranges::count(known, sentence) == 0; });
  }

  /// Both budgets are those of one rank, the one that finishes last in the command as given.
  void add_row(const Variant& variant, Result result, bool is_bound) {
    const Result& given = study_.given;
    const Rank rank = given.timeline[given.budget.lane].ranks.front();
    const NamedBudget budget(result.job.graph,
                             budget_of(result.job.graph, result.timeline, result.timeline.lane_of_rank[rank]));
    WhatIfRow& row = study_.rows.emplace_back(row_of(variant.label, variant.flags, result));
    row.is_bound = is_bound;
    Warnings& warnings = study_.given.job.warnings;
    if (result.job.replay)
      std::ranges::copy_if(result.job.warnings, std::back_inserter(warnings),
                           [&](const std::string& warning) { return std::ranges::count(warnings, warning) == 0; });
    row.why = what_changed(budget_, budget, !is_bound);
    const auto& tiles = result.job.tiles;
    if (!tiles.empty() && std::ranges::max(tiles, {}, &TileChoice::tiles).tiles == 1)
      row.why += "; no pair gains from tiles";
    const Bytes growth = row.peak - given.memory().peak;
    if (const Bytes size{std::abs(growth.value)}; size > 0.005 * given.memory().peak) {
      row.why += fmt::format("; {} {} of memory", growth > Bytes{0} ? "takes" : "frees", to_text(size));
    }
    if (const Bytes host = result.memory().most[MemoryUse::host]; host > given.memory().most[MemoryUse::host])
      row.why += fmt::format("; needs {} of the host's for each device, and a host link of its own", to_text(host));
    if (!is_bound && is_held_up_by_launches(result) && !is_held_up_by_launches(given)) {
      warnings.push_back(fmt::format(
          "{} is held up by the host's launches, whose cost is poorly known: the one such run that was measured was "
          "much faster than predicted. --scale host=0 shows the device's side.",
          variant.label));
    }
    if (scenario_.samples) keep(row, std::move(result));
  }

  void keep(WhatIfRow& row, Result result) {
    constexpr std::size_t most_slices = 300'000;
    row.result = std::make_shared<const Result>(std::move(result));
    std::size_t slices = 0;
    for (WhatIfRow& each : study_.rows) {
      if (!each.result || &each == study_.best_strategy()) continue;
      slices += each.result->timeline.slices.size();
      if (slices > most_slices) each.result.reset();
    }
  }

  const Scenario& scenario_;
  WhatIf study_;
  NamedBudget budget_;
};

}  // namespace

const WhatIfRow* WhatIf::best_strategy() const {
  const WhatIfRow* best = nullptr;
  for (const WhatIfRow& row : std::span(rows).subspan(1)) {
    if (row.fits && !row.is_bound && (best == nullptr || row.step < best->step)) best = &row;
  }
  return best;
}

WhatIf what_if(Scenario scenario) {
  if (scenario.command == Command::replay) scenario.replay.loaded = load_traces(scenario.replay);
  return Study(scenario).run();
}

}  // namespace overlapsim
