// The weights, filled in by name and then reached through plain references.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "preview.h"

namespace dragoman {

// A map's entries never move, so the structures below can refer to them before they are filled.
struct Weights {
  std::map<std::string, Linear> linears;
  std::map<std::string, std::vector<float>> floats;               // What a model lacks stays empty.
  const std::vector<float>& output_bias = floats["output.bias"];  // To be set before `output`.
  TokenTable source_embedding, target_embedding;
  bool shares_tokens = false;  // A source's ids mean the same in a target.
  OutputLayer output;
  std::optional<Preview> preview;
  std::vector<int32_t> banned;
};

struct Norm {
  const std::vector<float>&gain, &bias;
  Norm(Weights& weights, const std::string& name)
      : gain(weights.floats[name + ".weight"]), bias(weights.floats[name + ".bias"]) {}
};

// Each sublayer is a norm, a product in, some mixing, and a product back onto the residual stream.
struct Sublayer {
  Norm norm;
  const Linear &input, &output;
  Sublayer(Weights& weights, const std::string& name)
      : norm(weights, name + ".norm"),
        input(weights.linears[name + ".input"]),
        output(weights.linears[name + ".output"]) {}
};

struct Layer {
  Sublayer self_attention, cross_attention, feed_forward;
  const Linear& memory;  // Memory to cross-attention's keys and values.
  Layer(Weights& weights, const std::string& name)
      : self_attention(weights, name + ".self_attention"),
        cross_attention(weights, name + ".cross_attention"),
        feed_forward(weights, name + ".feed_forward"),
        memory(weights.linears[name + ".memory"]) {}
};

struct Stack {
  std::vector<Layer> layers;
  Norm embedding_norm, final_norm;
  const std::vector<float>& positions;  // [max_length, width]
  const std::vector<float>& bias;       // [2 * max_length - 1, head_groups, 8], by key minus query position.
  int hidden;

  Stack(Weights& weights, const std::string& name, int count, int hidden)
      : embedding_norm(weights, name + ".embedding_norm"),
        final_norm(weights, name + ".final_norm"),
        positions(weights.floats[name + ".positions"]),
        bias(weights.floats[name + ".bias"]),
        hidden(round_up(hidden, kBlock)) {
    for (int i = 0; i < count; ++i) layers.emplace_back(weights, name + ".layers." + std::to_string(i));
  }
};

}  // namespace dragoman
