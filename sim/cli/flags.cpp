#include "sim/cli/flags.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>

#include "sim/cli/command_help.hpp"
#include "sim/cli/flag_actions.hpp"
#include "sim/cli/launch_script_flags.hpp"

namespace overlapsim {
namespace {

using enum Command;
using namespace flag_actions;

/// Short for a `--set`. With a `unit`, the flag's name gives it and the value is a bare number.
Apply setting(Text path, Text unit = {}) {
  return [=](Request& request, Text value, Text name) {
    const std::string quantity =
        unit.empty() ? std::string(value) : fmt::format("{} {}", parse_number(value, name), unit);
    request.scenario.settings.push_back({std::string(path), quantity, std::string(name)});
  };
}

std::vector<Flag> model_flags() {
  return {
      {"--model", "NAME|PATH",
       "A preset, or a Hugging Face config.json or its folder (llama-3-70b; llama-3-8b for train)", model_commands,
       text(&ModelSource::model)},
      {"--num-layers", "N", "Layers", model_commands, count(&ModelSource::num_layers, limits::layers)},
      {"--hidden-size", "N", "Width of the residual stream", model_commands, count(&ModelSource::hidden_size)},
      {"--num-attention-heads", "N", "Query heads", model_and_op, count(&ModelSource::num_attention_heads)},
      {"--num-query-groups", "N", "Heads for keys and values (as many as for queries)", model_and_op,
       count(&ModelSource::num_query_groups)},
      {"--head-dim,--kv-channels", "N", "Width of a head (hidden / heads; 128 for op)", model_and_op,
       count(&ModelSource::kv_channels)},
      {"--ffn-hidden-size", "N", "Inner width of the MLP (4 x hidden)", model_commands,
       count(&ModelSource::ffn_hidden_size)},
      {"--swiglu", "", "The MLP has a gate", model_commands, set_to(&ModelSource::swiglu)},
      {"--vocab-size", "N", "Tokens in the vocabulary, before padding", model_commands,
       count(&ModelSource::vocab_size)},
      {"--untie-embeddings-and-output-weights", "", "The head has weights of its own", model_commands,
       set_to(&ModelSource::untie_embeddings_and_output_weights)},
      {"--num-experts", "N", "Routed experts in each layer", model_commands, count(&ModelSource::num_experts)},
      {"--moe-router-topk", "N", "Experts that a token uses (2)", model_commands, count(&ModelSource::moe_router_topk)},
      {"--moe-ffn-hidden-size", "N", "Inner width of one expert (the MLP's)", model_commands,
       count(&ModelSource::moe_ffn_hidden_size)},
      {"--dtype", "TYPE", "fp32, bf16, fp16, fp8, int8 or int4: weights and matmuls (bf16)", model_and_op,
       choice<DType>(&Scenario::dtype)},
      {"--kv-dtype",
       "TYPE",
       "The same choice for the KV cache (bf16)",
       {decode, prefill, generate, op},
       choice<DType>(&Scenario::kv_dtype)},
  };
}

std::vector<Flag> workload_flags() {
  const Apply bytes = [](Request& request, Text value, Text name) {
    request.scenario.op.bytes = parse_bytes(value, name);
    if (request.scenario.op.bytes->value > limits::amount)
      throw InputError(name, fmt::format("the limit is {} B", limits::amount));
  };
  return {
      {"--batch-size",
       "N",
       "Sequences, over all replicas (64 for decode, else 1)",
       {decode, prefill, generate, op},
       count(&Scenario::batch_size)},
      {"--kv-length",
       "N",
       "Tokens in each sequence's cache, the new one included (2048 for decode)",
       {decode, op},
       count(&Scenario::kv_length)},
      {"--seq-length",
       "N",
       "Tokens in each prompt (2048) or training sequence (4096)",
       {prefill, generate, train, op},
       count(&Scenario::seq_length)},
      {"--generate-length",
       "N",
       "Tokens generated for each prompt (256)",
       {generate},
       count(&Scenario::generate_length)},
      {"--prefill-batch-size",
       "N",
       "Prompts in one pass of the prefill (a microbatch)",
       {generate},
       count(&Scenario::prefill_batch_size)},
      {"--no-kv-cache",
       "",
       "Every token costs a pass over all before it",
       {generate},
       set_to(&Scenario::kv_cache, false)},
      {"--micro-batch-size", "N", "Sequences that pass through the model together (1 for train, else all)",
       model_commands, count(&Scenario::micro_batch_size)},
      {"--global-batch-size",
       "N",
       "Sequences in a step, over all replicas (one microbatch on each)",
       {train},
       count(&Scenario::global_batch_size)},
      {"--expert-imbalance", "X", "The busiest rank's routed tokens, over the mean (1)", model_commands,
       number(&Scenario::expert_imbalance)},
      {"--phase", "NAME", "decode or prefill, for attention", {op}, choice<AttentionPhase>(&SingleOp::phase)},
      {"--m", "N", "Rows of [m, k] x [k, n], unsharded", {op}, count(&SingleOp::m)},
      {"--n", "N", "Columns of the product", {op}, count(&SingleOp::n)},
      {"--k", "N", "The dimension that is summed over", {op}, count(&SingleOp::k)},
      {"--bytes", "SIZE", "The full tensor of a collective or the codec, such as 64MiB", {op}, bytes},
  };
}

std::vector<Flag> replay_flags() {
  const Apply step = [](Request& request, Text value, Text name) {
    request.scenario.replay.step = parse_integer(value, 0, limits::dimension, name);
  };
  const Apply comm_kernel = [](Request& request, Text value, Text name) {
    if (value.empty()) throw InputError(name, "its value is empty");
    request.scenario.replay.reading.comm_kernels.emplace_back(value);
  };
  return {
      {"--step", "N", "One step, by the profiler's number (the whole trace)", {replay}, step},
      {"--comm-kernel", "TEXT", "Kernels with this in their name are communication; may repeat", {replay}, comm_kernel},
      {"--capture-graph", "", "Replaces eager launches by a captured graph", {replay}, set_to(&Replay::capture_graph)},
  };
}

std::vector<Flag> parallelism_flags() {
  const auto ranks = [](auto field) { return count(field, limits::ranks); };
  const Apply layer_list = [](Request& request, Text value, Text name) {
    std::vector<int>& layers = request.scenario.parallelism.stage_layers = {};
    for (const auto item : std::views::split(value, ',')) {
      layers.push_back(static_cast<int>(parse_integer({item.begin(), item.end()}, 1, limits::layers, name)));
    }
    if (layers.empty()) throw InputError(name, "its value is empty");
  };
  return {
      {"--tp,--tensor-model-parallel-size", "N",
       "Tensor-parallel ranks, or an op's group (1; 8 / dp with the default model)", model_and_op,
       ranks(&Parallelism::tp)},
      {"--sequence-parallel", "", "Norms and residuals split their tokens over tp", model_commands,
       set_to(&Parallelism::sequence_parallel)},
      {"--dp,--data-parallel-size", "N", "Data-parallel replicas (1)", model_commands, ranks(&Parallelism::dp)},
      {"--devices,--world-size", "N", "All devices, in place of --dp", model_commands, ranks(&Parallelism::devices)},
      {"--pp,--pipeline-model-parallel-size", "N", "Pipeline stages (1)", model_commands,
       count(&Parallelism::pp, limits::layers)},
      {"--vpp,--num-virtual-stages-per-pipeline-rank",
       "N",
       "Chunks of layers on each stage, interleaved (1)",
       {train},
       count(&Parallelism::vpp, limits::layers)},
      {"--num-layer-list", "N,N...", "Each stage's layers (as even as they can be)", model_commands, layer_list},
      {"--ep,--expert-model-parallel-size", "N", "Ranks that hold different experts (1)", model_commands,
       ranks(&Parallelism::ep)},
      {"--expert-tensor-parallel-size", "N", "Ranks that share one expert (tp for train, else what ep leaves of it)",
       model_commands, ranks(&Parallelism::expert_tp)},
      {"--cp", "N", "Ranks that split a sequence by ring attention (1)", {prefill, train}, ranks(&Parallelism::cp)},
      {"--ulysses",
       "N",
       "Ranks that split a sequence by exchanging heads (1)",
       {prefill, train},
       ranks(&Parallelism::ulysses)},
  };
}

std::vector<Flag> training_flags() {
  const Apply zero = [](Request& request, Text value, Text name) {
    request.scenario.training.state.zero = static_cast<int>(parse_integer(value, 0, 3, name));
  };
  const Apply distributed = [](Request& request, Text /*value*/, Text /*name*/) {
    int& stage = request.scenario.training.state.zero;
    stage = std::max(stage, 1);
  };
  const Apply dropout = [](Request& request, Text value, Text name) {
    const double rate = parse_number(value, name);
    if (rate < 0 || rate >= 1) throw InputError(name, "a rate is at least 0, and below 1");
    request.scenario.training.attention_dropout = rate > 0;
  };
  return {
      {"--schedule", "NAME", "1f1b or gpipe (1f1b)", {train}, choice<Schedule>(&TrainingMethod::schedule)},
      {"--recompute",
       "NAME",
       "none, selective (attention's core) or full (none)",
       {train},
       choice<Recompute>(&Recomputation::kind)},
      {"--recompute-activation-function",
       "",
       "Keeps the MLP's input to it, and not its output",
       {train},
       set_to(&Recomputation::activation_function)},
      {"--zero", "0..3", "Shards 1: optimizer state, 2: gradients too, 3: weights too (0)", {train}, zero},
      {"--use-distributed-optimizer", "", "--zero 1", {train}, distributed},
      {"--overlap-param-gather",
       "",
       "ZeRO 1 and 2 gather weights behind the forward pass",
       {train},
       set_to(&TrainingMethod::overlap_param_gather)},
      {"--ddp-bucket-size",
       "N",
       "Parameters whose gradients are reduced together (40 million; more past dp 40)",
       {train},
       count(&TrainingMethod::bucket_parameters, 1'000'000'000'000)},
      {"--reuse-fp32-param",
       "",
       "MindSpeed's overlay of 16-bit state on the fp32 copy",
       {train},
       set_to(&StateLayout::reuse_fp32_param)},
      {"--no-flash-attention",
       "",
       "Computes and keeps the score matrix",
       {train},
       set_to(&TrainingMethod::flash_attention, false)},
      {"--attention-dropout", "X", "Above 0, unfused attention keeps a mask and its result (0.1)", {train}, dropout},
  };
}

std::vector<Flag> platform_flags() {
  const Apply set = [](Request& request, Text value, Text /*name*/) {
    request.scenario.settings.push_back(parse_setting(value));
  };
  const Apply platform = [](Request& request, Text value, Text name) {
    text (&Scenario::platform)(request, value, name);
    request.scenario.is_platform_named = true;
  };
  const Apply runtime = [](Request& request, Text value, Text /*name*/) {
    request.scenario.runtime = load_runtime(value);
    request.scenario.runtime_source = value;
  };
  constexpr Text hbm = "device.hbm_bandwidth";
  constexpr Text link = "network.0.link_bandwidth";
  constexpr Text hop = "network.0.hop_latency";
  return {
      {"--platform", "NAME|PATH", "A preset or a platform file (h100); replay times its collectives on it",
       every_command, platform},
      {"--set", "PATH=VALUE", "Any field of it, such as network.1.link_bandwidth=25GB/s; may repeat", every_command,
       set},
      {"--hbm-bandwidth", "RATE", "With a unit, such as 2TB/s", every_command, setting(hbm)},
      {"--noc-bandwidth", "RATE", "Of each link of the innermost level, for each direction", every_command,
       setting(link)},
      {"--noc-latency", "TIME", "Of each hop of the innermost level, such as 500ns", every_command, setting(hop)},
      {"--hbm-bandwidth-gbyteps", "X", "--hbm-bandwidth in GB/s", every_command, setting(hbm, "GB/s")},
      {"--noc-bandwidth-gbyteps", "X", "--noc-bandwidth in GB/s", every_command, setting(link, "GB/s")},
      {"--noc-latency-ns", "X", "--noc-latency in ns", every_command, setting(hop, "ns")},
      {"--algorithm", "NAME", "auto, ring, tree, direct, one-shot, two-shot, in-switch or hierarchical (auto)",
       every_command, choice<Algorithm>(&Scenario::algorithm)},
      {"--costs", "NAME", "simulated, or tables: the platform's published throughputs (simulated)", every_command,
       choice<Costs>(&Scenario::costs)},
      {"--runtime", "NAME|PATH",
       "none, vllm, megatron, deepspeed or a file (vllm for inference, megatron for train, else none)", every_command,
       runtime},
  };
}

std::vector<Flag> overlap_flags() {
  const Apply strategies = [](Request& request, Text value, Text /*name*/) {
    if (request.script.has("--overlap"))
      request.scenario.warnings.push_back(
          fmt::format("--overlap {} replaces the one before it; + joins strategies.", value));
    request.scenario.overlap = parse_strategies(value);
  };
  const Apply also_mc2 = [](Request& request, Text /*value*/, Text /*name*/) {
    request.scenario.overlap[Strategy::mc2] = true;
  };
  const Apply tiles = [](Request& request, Text value, Text name) {
    request.scenario.mc2_tiles = same_name(value, "auto") ? Count{} : parse_integer(value, 1, limits::tiles, name);
  };
  const auto share = [](auto field) -> Apply {
    return [=](Request& request, Text value, Text name) {
      const double given = field_of(request, field) = parse_number(value, name);
      if (given < 0 || given > 1) throw InputError(name, fmt::format("{} is not a share from 0 to 1", value));
    };
  };
  return {
      {"--overlap", "NAME[+NAME]", "none, async, mc2, dual-batch, compress or swap (async)", every_command, strategies},
      {"--mc2-tiles", "N|auto", "Tiles of each matmul and its collective (auto)", every_command, tiles},
      {"--tp-comm-overlap,--use-ascend-mc2,--use-ascend-coc", "", "Adds mc2 to --overlap", {train}, also_mc2},
      {"--compress-ratio", "R", "The codec's fixed buffer, as a share of the exponent bytes (0.5)", model_and_op,
       share(&CodecRatios::buffer)},
      {"--coded-ratio", "R", "What the data's exponents code to; the excess goes to the host (0.32)", model_and_op,
       share(&CodecRatios::coded)},
      {"--swap-attention",
       "",
       "Swaps attention's activations, and no others",
       {train},
       set_to(&Scenario::swap_attention)},
      {"--swap-kv",
       "SHARE",
       "Keeps this share of the KV cache on the host (0)",
       {decode, prefill, generate},
       share(&Scenario::swap_kv)},
  };
}

std::vector<Flag> what_if_flags() {
  const Apply scale = [](Request& request, Text value, Text /*name*/) {
    request.scenario.scales.push_back(parse_scale(value));
  };
  return {
      {"--scale", "WHAT=X", "Multiplies the time of comm, compute, host, rank:N or name:REGEX; may repeat",
       every_command, scale},
      {"--allow-oom", "", "Simulate a job that does not fit in memory", every_command, set_to(&Scenario::allow_oom)},
      {"--no-fold", "", "Simulate every rank, even those that behave alike", every_command,
       set_to(&Scenario::fold, false)},
  };
}

std::vector<Flag> output_flags() {
  return {
      {"--json", "", json_help, every_command, set_to(&Output::json)},
      {"--html", "FILE", html_help, every_command, text(&Output::html)},
      {"--ops", "", "Add a table of ops", every_command, set_to(&Request::ops)},
      {"--trace", "FILE", "Write a Chrome trace; gzipped if the name ends in .gz", every_command,
       text(&Request::trace)},
  };
}

}  // namespace

bool Flag::has_name(std::string_view name) const {
  return fmt::format(",{},", names).find(fmt::format(",{},", name)) != std::string::npos;
}

Request with_flags(Request request, const std::vector<TypedFlag>& flags) {
  for (const TypedFlag& typed : flags) {
    typed.flag->apply(request, typed.value, typed.flag->first_name());
    request.script.typed.insert(typed.flag->first_name());
  }
  settle(request.script, request.scenario);
  return request;
}

const Flag* find_flag(Command command, std::string_view name) {
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      if (flag.has_name(name) && std::ranges::count(flag.commands, command) > 0) return &flag;
    }
  }
  return nullptr;
}

const std::vector<FlagGroup>& flag_groups() {
  static const std::vector<FlagGroup> groups{
      {"Model", model_flags()},          {"Workload", workload_flags()}, {"Parallelism", parallelism_flags()},
      {"Training", training_flags()},    {"Replay", replay_flags()},     {"Platform", platform_flags()},
      {"Overlap", overlap_flags()},      {"What-if", what_if_flags()},   {"Output", output_flags()},
      {"", launch_script_model_flags()}, {"", launch_script_job_flags()}};
  return groups;
}

}  // namespace overlapsim
