#include "sim/cli/inert_flags.hpp"

#include <algorithm>
#include <optional>
#include <ranges>

#include <fmt/core.h>

#include "sim/core/text.hpp"

namespace overlapsim {
namespace {

using Text = std::string_view;

// In the tables, `name` is a switch, `name=` takes values, and `name=value` holds for that value alone.

constexpr Text simulated_anyway =
    "use-mcore-models transformer-impl=transformer_engine optimizer=adam overlap-grad-reduce "
    "accumulate-allreduce-grads-in-fp32 hidden-dropout=0 hidden-dropout=0.0 use-flash-attn attention-backend=auto "
    "attention-backend=flash attention-backend=fused attention-mask-type=causal cp-attention-mask-type=causal "
    "use-cp-send-recv-overlap cp-window-size=1 context-parallel-size=1 use-fused-rmsnorm use-fused-swiglu "
    "use-fused-rotary-pos-emb use-fused-ring-attention-update cross-entropy-loss-fusion cross-entropy-fusion-impl= "
    "gemm-gradient-accumulation-fusion moe-grouped-gemm moe-permute-fusion moe-router-fusion "
    "use-fused-moe-token-permute-and-unpermute moe-token-dispatcher-type=alltoall moe-router-force-load-balancing "
    "mla-fa-without-pad mtp-num-layers=0 cpu-offloading-num-layers=0 empty-unused-memory-level=0 "
    "num-distributed-optimizer-instances=1 main-grads-dtype=fp32 main-params-dtype=fp32 exp-avg-dtype=fp32 "
    "exp-avg-sq-dtype=fp32 distributed-backend=nccl distributed-backend=hccl ";

constexpr Text without_effect =
    // The launcher.
    "node-rank= master-addr= master-port= rdzv-id= rdzv-backend= rdzv-endpoint= rdzv-conf= max-restarts= standalone "
    "tee= redirects= log-dir= local-rank= distributed-timeout-minutes= distributed-timeout-seconds-after-init= "
    "disable-gloo-process-groups no-shared-storage "
    // The course of training.
    "lr= min-lr= lr-decay-style= lr-decay-iters= lr-decay-samples= lr-warmup-fraction= lr-warmup-iters= "
    "lr-warmup-samples= lr-warmup-init= lr-wsd-decay-style= lr-wsd-decay-iters= lr-wsd-decay-samples= decoupled-lr= "
    "decoupled-min-lr= override-opt_param-scheduler use-checkpoint-opt_param-scheduler weight-decay= "
    "start-weight-decay= end-weight-decay= weight-decay-incr-style= clip-grad= adam-beta1= adam-beta2= adam-eps= "
    "sgd-momentum= train-iters= train-samples= rampup-batch-size= exit-interval= exit-duration-in-mins= "
    "exit-signal-handler eval-iters= eval-interval= loss-scale= initial-loss-scale= min-loss-scale= "
    "loss-scale-window= hysteresis= calculate-per-token-loss no-check-for-nan-in-loss-and-grad check-for-spiky-loss "
    "check-for-large-grads rerun-mode= manual-gc manual-gc-interval= no-manual-gc-eval ddp-average-in-collective "
    "attention-dropout= "
    // Initial values, and constants of the arithmetic.
    "seed= init-method-std= init-method-xavier-uniform embedding-init-method-std= use-cpu-initialization "
    "init-model-with-meta-device no-initialization data-parallel-random-init te-rng-tracker norm-epsilon= "
    "layernorm-epsilon= apply-layernorm-1p apply-query-key-layer-scaling attention-softmax-in-fp32 openai-gelu "
    "squared-relu no-position-embedding rotary-base= rotary-percent= rotary-interleaved "
    "rotary-seq-len-interpolation-factor= rotary-scaling-factor= rope-type= use-rope-scaling mscale= mscale-all-dim= "
    "rope-scaling-type= rope-scaling-factor= rope-scaling-beta-fast= rope-scaling-beta-slow= rope-scaling-mscale= "
    "rope-scaling-mscale-all-dim= rope-scaling-original-max-position-embeddings= beta-fast= beta-slow= "
    "low-freq-factor= high-freq-factor= original-max-position-embeddings= fp8-margin= fp8-interval= "
    "fp8-amax-history-len= fp8-amax-compute-algo= mtp-loss-scaling-factor= "
    // How the router scores experts.
    "moe-router-load-balancing-type= moe-router-score-function= moe-router-pre-softmax moe-router-dtype= "
    "moe-router-topk-scaling-factor= moe-router-bias-update-rate= moe-aux-loss-coeff= moe-z-loss-coeff= "
    "moe-input-jitter-eps= moe-device-level-aux-loss-coeff= moe-comm-aux-loss-coeff= routed-scaling-factor= "
    "norm-topk-prob seq-aux router-gating-in-fp32 "
    // Data and tokenizer.
    "data-path= train-data-path= valid-data-path= test-data-path= data-args-path= per-split-data-args-path= "
    "data-cache-path= data-impl= split= mock-data num-workers= dataloader-type= num-dataset-builder-threads= "
    "no-mmap-bin-files no-create-attention-mask-in-dataloader eod-mask-loss is-instruction-dataset prompt-type= "
    "tokenizer-type= tokenizer-model= tokenizer-name-or-path= tokenizer-not-use-fast vocab-file= merge-file= "
    "tiktoken-pattern= trust-remote-code "
    // Checkpoints.
    "save= load= save-interval= save-retain-interval= no-save-optim no-save-rng no-load-optim no-load-rng finetune "
    "pretrained-checkpoint= ckpt-step= ckpt-format= use-dist-ckpt dist-ckpt-format= dist-ckpt-strictness= "
    "auto-detect-ckpt-format async-save ckpt-fully-parallel-save no-ckpt-fully-parallel-save ckpt-fully-parallel-load "
    "ckpt-assume-constant-structure exit-on-missing-checkpoint use-checkpoint-args "
    // Logs and profiles.
    "log-interval= log-throughput log-progress log-params-norm log-num-zeros-in-grad log-straggler logging-level= "
    "timing-log-level= timing-log-option= moe-per-layer-logging tensorboard-dir= tensorboard-log-interval= "
    "tensorboard-queue-size= log-timers-to-tensorboard log-memory-to-tensorboard log-batch-size-to-tensorboard "
    "log-validation-ppl-to-tensorboard log-world-size-to-tensorboard wandb-project= wandb-exp-name= wandb-save-dir= "
    "wandb-entity= use-wandb no-one-logger profile profile-step-start= profile-step-end= profile-ranks= "
    "profile-level= profile-save-path= profile-with-cpu profile-with-stack profile-with-memory profile-record-shapes "
    "use-pytorch-profiler record-memory-history memory-snapshot-path= ";

constexpr Text not_modelled =
    // The model and its kernels.
    "spec= mtp-num-layers= mtp-mem-efficient-logits hidden-dropout= qk-l2-norm no-rope-freq= softmax-type= "
    "fp32-residual-connection apply-residual-connection-post-layernorm transformer-impl= use-legacy-models "
    "attention-backend= deterministic-mode no-masked-softmax-fusion no-bias-gelu-fusion no-bias-swiglu-fusion "
    "no-bias-dropout-fusion no-rope-fusion no-persist-layer-norm no-gradient-accumulation-fusion mla-mm-split "
    "reset-position-ids reset-attention-mask attention-mask-type= cp-attention-mask-type= variable-seq-lengths "
    "enable-cuda-graph external-cuda-graph cuda-graph-impl= cuda-graph-scope= empty-unused-memory-level= "
    // Types.
    "fp8-recipe= fp8-param-gather no-fp8-wgrad first-last-layers-bf16 num-layers-at-start-in-bf16= "
    "num-layers-at-end-in-bf16= fp4-format= fp4-recipe= fp4-param-gather fp16-lm-cross-entropy grad-reduce-in-bf16 "
    "use-precision-aware-optimizer main-grads-dtype= main-params-dtype= exp-avg-dtype= exp-avg-sq-dtype= "
    // Memory.
    "optimizer= optimizer-cpu-offload optimizer-offload-fraction= overlap-cpu-optimizer-d2h-h2d swap-optimizer "
    "swap-optimizer-times= cpu-offloading-num-layers= distribute-saved-activations "
    "recompute-activation-function-num-layers= recompute-norm recompute-norm-num-layers= recompute-in-bubble "
    "recompute-in-advance enable-recompute-layers-per-pp-rank moe-layer-recompute moe-zero-memory= "
    "moe-zero-memory-num-layers= "
    // Schedules and communication.
    "pipeline-model-parallel-layout= schedules-method= microbatch-group-size-per-virtual-pipeline-stage= "
    "no-overlap-p2p-communication overlap-p2p-communication-warmup-flush no-scatter-gather-tensors-in-pipeline "
    "defer-embedding-wgrad-compute wgrad-deferral-limit= delay-wgrad-compute overlap-param-gather-with-optimizer-step "
    "no-align-grad-reduce no-align-param-gather ddp-num-buckets= ddp-pad-buckets-for-high-nccl-busbw "
    "num-distributed-optimizer-instances= use-tp-pp-dp-mapping use-sharp use-nccl-ub distributed-backend= "
    "cp-window-size= tp-comm-overlap-cfg= tp-comm-overlap-rs-dgrad coc-fused-kernel tp-2d tp-x= tp-y= "
    // Experts.
    "moe-token-dispatcher-type= moe-enable-deepep moe-expert-capacity-factor= moe-pad-expert-input-to-capacity "
    "moe-token-drop-policy= moe-router-num-groups= moe-router-group-topk= n-group= topk-group= "
    "moe-router-padding-for-fp8 moe-shared-expert-overlap overlap-moe-expert-parallel-comm moe-permutation-async-comm "
    "moe-alltoall-overlap-comm moe-allgather-overlap-comm moe-fb-overlap moe-bmm-mc2 ";

struct Entry {
  Text name;
  std::optional<Text> value;  // Absent for a switch, and empty for any value.
};

std::vector<Entry> entries_of(Text table) {
  std::vector<Entry> entries;
  for (const auto word : std::views::split(trimmed(table), ' ')) {
    const Text text(word.begin(), word.end());
    const std::size_t sign = text.find('=');
    entries.push_back({text.substr(0, sign), sign == Text::npos ? std::nullopt : std::optional(text.substr(sign + 1))});
  }
  return entries;
}

std::optional<Entry> find_in(Text table, Text name, Text value) {
  for (const Entry& entry : entries_of(table)) {
    if (same_name(entry.name, name) && (entry.value.value_or("").empty() || entry.value == value)) return entry;
  }
  return std::nullopt;
}

bool is_flag(Text word) { return word.starts_with("--") || word == "-h"; }

struct Removed {
  std::vector<std::string> without_effect;
  std::vector<std::string> not_modelled;
};

std::optional<Entry> look_up(const std::string& flag, Text value, Removed& removed) {
  const Text name = Text(flag).substr(2);
  if (const auto entry = find_in(simulated_anyway, name, value)) return entry;
  for (const auto& [table, flags] :
       {std::pair(without_effect, &removed.without_effect), std::pair(not_modelled, &removed.not_modelled)}) {
    const auto entry = find_in(table, name, value);
    if (!entry) continue;
    if (std::ranges::find(*flags, flag) == flags->end()) flags->push_back(flag);
    return entry;
  }
  return std::nullopt;
}

Warnings warnings_about(const Removed& removed) {
  Warnings warnings;
  if (!removed.not_modelled.empty()) {
    warnings.push_back(fmt::format("Not modelled, so the real job's time or memory may differ: {}.",
                                   listed(removed.not_modelled, "and")));
  }
  if (!removed.without_effect.empty()) {
    warnings.push_back(
        fmt::format("Without effect on a step, and ignored: {}.", listed(removed.without_effect, "and")));
  }
  return warnings;
}

}  // namespace

Warnings remove_inert_flags(std::vector<std::string>& arguments,
                            const std::function<bool(const std::string&)>& is_own) {
  std::vector<std::string> kept;
  Removed removed;
  for (auto word = arguments.begin(); word != arguments.end();) {
    const std::size_t sign = word->find('=');
    const std::string flag = word->substr(0, sign);
    const auto next = word + 1;
    const std::string value = sign != std::string::npos ? word->substr(sign + 1) : next != arguments.end() ? *next : "";
    const auto entry = flag.starts_with("--") && !is_own(flag) ? look_up(flag, value, removed) : std::nullopt;
    const bool may_be_a_value = !kept.empty() && is_flag(kept.back());
    if (!entry && (!word->ends_with(".py") || is_flag(*word) || may_be_a_value)) kept.push_back(*word);
    // A value may be missing, as when the script's variable for a path is not set.
    word = entry && entry->value ? std::find_if(next, arguments.end(), is_flag) : next;
  }
  arguments = std::move(kept);
  return warnings_about(removed);
}

bool is_inert_switch(const std::string& flag) {
  Removed of_no_interest;
  const std::optional<Entry> entry = look_up(flag, "", of_no_interest);
  return entry && !entry->value;
}

std::vector<std::string_view> inert_flag_names() {
  std::vector<Text> names;
  for (const Text table : {simulated_anyway, without_effect, not_modelled}) {
    for (const Entry& entry : entries_of(table)) names.push_back(entry.name);
  }
  return names;
}

}  // namespace overlapsim
