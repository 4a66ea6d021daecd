// Norms and activations: the work on one row between matrix products.
#pragma once

#include <vector>

#include "interface.h"
#include "floats.h"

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

}  // namespace dragoman
