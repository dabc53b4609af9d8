#pragma once

/// A decoder-only transformer, as far as its cost depends on it. Nothing here knows of ranks or hardware.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace overlapsim {

/// Sizes are whole numbers, and their products overflow those.
constexpr double real(std::int64_t count) { return static_cast<double>(count); }

enum class Norm : std::uint8_t { rms, layer };  // A layer norm has a bias as well as a gain.

/// Multi-head latent attention (DeepSeek-V2). Queries and keys have `head_dim + rope_dim` elements for each head.
struct LatentAttention {
  std::int64_t query_rank = 0;  // 0 when queries are projected in one step.
  std::int64_t kv_rank = 0;
  std::int64_t rope_dim = 0;
  std::int64_t value_dim = 0;
};

struct Experts {
  std::int64_t count = 0;
  std::int64_t top_k = 0;
  std::int64_t ffn = 0;            // One routed expert's inner width.
  std::int64_t shared_ffn = 0;     // The shared experts' inner widths, added up.
  bool shared_gate = false;        // A [hidden, 1] gate on the shared experts' output.
  bool router_bias = false;        // One value for each expert.
  std::vector<bool> dense_layers;  // Which layers keep a plain MLP. Layers past its end have experts.
};

struct SlidingWindow {
  std::int64_t tokens = 0;
  std::vector<bool> full_layers;  // Which layers attend to everything. Layers past its end use the window.
};

struct Model {
  std::string name;
  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_dim = 0;  // With latent attention, the part without rotary positions.
  std::int64_t ffn = 0;       // A plain MLP's inner width.
  std::int64_t vocab = 0;
  bool gated = false;
  bool tied_embeddings = false;

  Norm norm = Norm::rms;
  bool qk_norm = false;         // A norm of `head_dim` elements on queries, and one on keys.
  bool output_norms = false;    // A norm after attention and after the MLP, as well as before (Gemma 2).
  bool parallel_block = false;  // Attention and the MLP read one norm's output, and are summed (Phi-2).
  bool final_norm = true;
  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool mlp_bias = false;
  bool head_bias = false;
  std::int64_t learned_positions = 0;         // Rows of a position table. 0 means rotary positions.
  std::optional<std::int64_t> embedding_dim;  // When it is not `hidden`, and is projected in and out (OPT-350m).
  std::optional<std::int64_t> trained_context;

  std::optional<SlidingWindow> sliding_window;
  std::optional<LatentAttention> latent;
  std::optional<Experts> experts;

  std::optional<std::int64_t> window_of(std::int64_t layer) const {
    if (!sliding_window || is_marked(sliding_window->full_layers, layer)) return std::nullopt;
    return sliding_window->tokens;
  }
  bool has_experts(std::int64_t layer) const { return experts && !is_marked(experts->dense_layers, layer); }
  bool has_a_dense_layer() const {
    for (std::int64_t layer = 0; layer < layers; ++layer) {
      if (!has_experts(layer)) return true;
    }
    return false;
  }

 private:
  static bool is_marked(const std::vector<bool>& marks, std::int64_t layer) {
    return layer < std::ssize(marks) && marks[layer];
  }
};

}  // namespace overlapsim
