// Norms, activations and embeddings: the work on one row between matrix products.
#pragma once

#include <vector>

#include "interface.h"
#include "quantize.h"

namespace dragoman {

// `input` is zero beyond `width` up to a multiple of eight. `bias` is empty for an RMS norm.
inline void normalize(const float* input, int width, const std::vector<float>& gain, const std::vector<float>& bias,
                      const DragomanSpec& spec, float* output) {
  float mean = 0;
  if (!spec.rms_norm) {
    Floats sum{};
    for (int i = 0; i < width; i += 8) sum += load<Floats>(input + i);
    mean = lane_sum(sum) / width;
  }
  for (int i = 0; i < width; ++i) output[i] = input[i] - mean;
  Floats squares{};
  for (int i = 0; i < width; i += 8) squares += load<Floats>(output + i) * load<Floats>(output + i);
  float scale = 1 / std::sqrt(lane_sum(squares) / width + spec.norm_epsilon);
  for (int i = 0; i < width; ++i) output[i] = output[i] * scale * gain[i];
  for (size_t i = 0; i < bias.size(); ++i) output[i] += bias[i];
}

inline Floats activate(Floats x, int activation) {
  switch (activation) {
    case kRelu:
      return maximum(x, Floats{});
    case kSilu:
      return x / (1.0f + exponential(-x));
    case kGeluTanh:  // (1 + tanh(y)) / 2 is the logistic function of 2y.
      return x / (1.0f + exponential(x * (-1.59576912f - 0.0713548163f * x * x)));
    default: {  // The normal distribution's tail, by Abramowitz and Stegun's formula 26.2.17.
      Floats size = absolute(x), t = 1.0f / (1.0f + 0.2316419f * size);
      Floats series = t * (0.31938153f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
      return maximum(x, Floats{}) - size * 0.39894228f * exponential(-0.5f * x * x) * series;
    }
  }
}

// In place. With a gate, the values to multiply by follow the first `count`.
inline void activate(float* values, int count, const DragomanSpec& spec) {
  const int activation = spec.activation, gated = spec.gated;
  for (int i = 0; i < count; i += 8) {
    Floats result = activate(load<Floats>(values + i), activation);
    store(values + i, gated ? result * load<Floats>(values + count + i) : result);
  }
}

// An int8 table with a step for each token. It enters no product, so it uses all 255 levels.
class Embedding {
 public:
  void set(Arena& arena, const float* weights, int count, int width) {
    levels_ = {arena, size_t(count), size_t(width)};
    steps_ = arena.allocate<float>(count);
    std::vector<float> values(round_up(width, 8));
    for (int token = 0; token < count; ++token, weights += width) {
      std::transform(weights, weights + width, values.begin(), [](float value) { return std::fabs(value); });
      steps_[token] = std::max(largest(values.data(), int(values.size())) / 127, 1e-15f);
      to_levels(weights, width, steps_[token], levels_[token]);
    }
  }

  // `positions` is [max_length, width], or empty when positions enter through attention.
  void look_up(int token, const std::vector<float>& positions, int position, float* __restrict output) const {
    const size_t width = levels_.stride;
    const int8_t* levels = levels_[token];
    const float step = steps_[token];
    for (size_t i = 0; i < width; ++i) output[i] = levels[i] * step;
    if (positions.empty()) return;
    for (size_t i = 0; i < width; ++i) output[i] += positions[position * width + i];
  }

 private:
  Rows<int8_t> levels_;
  float* steps_ = nullptr;
};

}  // namespace dragoman
