#include "sim/study/study.hpp"

#include <fmt/core.h>

#include "platforms/kernel_cost.hpp"
#include "sim/analysis/critical_path.hpp"
#include "sim/analysis/utilisation.hpp"
#include "sim/engine/engine.hpp"
#include "sim/study/conditions.hpp"
#include "sim/study/largest_batch.hpp"
#include "sim/study/memory_fit.hpp"
#include "sim/study/rewrites.hpp"
#include "sim/study/trust.hpp"

namespace overlapsim {
namespace {

Job job_of(const Scenario& scenario, const Platform& platform, const Runtime& runtime) {
  switch (scenario.command) {
    case Command::op: return single_op_job(scenario, platform.device);
    case Command::run: return file_job(scenario);
    case Command::replay: return replay_job(scenario, platform);
    default: return model_job(scenario, runtime);
  }
}

void warn_of_missing_rates(Job& job, const Device& device) {
  for (const DType dtype : arithmetic_of(job.graph)) {
    if (device.peak[dtype]) continue;
    job.warnings.push_back(fmt::format("The device has no {} rate, so that arithmetic runs at its {} rate.",
                                       name_of(dtype), name_of(arithmetic_type(device, dtype))));
  }
}

/// Nine in ten measured training runs were within 7.1% of their predicted peak (docs/accuracy.md).
void warn_of_tight_memory(Result& result) {
  constexpr double safe_share = 0.93;
  if (result.job.useful_flops && result.fits() &&
      result.memory().peak > safe_share * result.platform.device.hbm_capacity)
    result.job.warnings.emplace_back(
        "Under 7% of the memory is free, which is within the error of the peak; fragmentation is not modelled.");
}

}  // namespace

std::vector<DType> arithmetic_of(const Graph& graph) {
  EnumMap<DType, bool> is_used;
  std::vector<DType> types;
  for (const Op& op : graph.ops) {
    const auto* kernel = std::get_if<Kernel>(&op.work);
    if (kernel != nullptr && kernel->flops > Flops{0} && !std::exchange(is_used[kernel->dtype], true))
      types.push_back(kernel->dtype);
  }
  return types;
}

Result evaluate(const Scenario& scenario, const Platform& hardware) {
  const Runtime runtime = runtime_of(scenario, hardware);
  Result result{.platform = as_run(hardware, runtime, scenario.command)};
  const Platform& platform = result.platform;
  result.job = job_of(scenario, platform, runtime);
  result.job.warnings.insert(result.job.warnings.begin(), scenario.warnings.begin(), scenario.warnings.end());
  rewrite(result.job, scenario, platform);
  warn_of_missing_rates(result.job, platform.device);
  warn_of_unmeasured_sizes(result.job, platform);
  result.timeline = simulate(result.job.graph, platform, {scenario.fold, scenario.samples});
  result.budget = budget_of(result.job.graph, result.timeline, last_to_finish(result.timeline));
  result.critical_path = critical_path(result.timeline);
  result.fullest = fullest_lane(result.timeline);
  warn_of_tight_memory(result);
  return result;
}

std::optional<Bytes> peak_memory_of(Scenario scenario, const Platform& platform) {
  scenario.fold = true;
  scenario.samples = false;
  try {
    return evaluate(scenario, platform).memory().peak;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Result answer(const Scenario& scenario) {
  Result result = evaluate(scenario, load_platform(scenario.platform, scenario.settings));
  if (scenario.command == Command::decode || scenario.command == Command::generate) {
    result.max_batch_size = largest_batch(scenario, result);
  }
  if (!result.fits()) {
    if (!scenario.allow_oom) throw out_of_memory(scenario, result);
    result.job.warnings.push_back(fmt::format("The job does not fit in memory: {}.", result.shortfall()));
  }
  return result;
}

}  // namespace overlapsim
