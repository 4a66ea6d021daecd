// Norms and activations: the work on one row between matrix products.
#pragma once

#include <vector>

#include "floats.h"
#include "interface.h"

namespace dragoman {

// `input` is zero beyond `width` up to a multiple of sixteen. `bias` is empty for an RMS norm.
inline void normalize(const float* input, int width, const std::vector<float>& gain, const std::vector<float>& bias,
                      const DragomanSpec& spec, float* output) {
  const int padded = round_up(width, kSumLanes);
  if (!spec.rms_norm) {
    const float mean = lane_sum(sum_by_lane(padded, [&](int i) { return load<Floats>(input + i); })) / width;
    for (int i = 0; i < width; ++i) output[i] = input[i] - mean;
    input = output;
  }
  const Eight squares = sum_by_lane(padded, [&](int i) { return load<Floats>(input + i) * load<Floats>(input + i); });
  const float scale = 1 / std::sqrt(lane_sum(squares) / width + spec.norm_epsilon);
  const float *gains = gain.data(), *biases = bias.data();
  if (bias.empty())
    for (int i = 0; i < width; ++i) output[i] = input[i] * scale * gains[i];
  else
    for (int i = 0; i < width; ++i) output[i] = input[i] * scale * gains[i] + biases[i];
}

// x / (1 + e^-y)
inline Floats times_logistic(Floats x, Floats y) { return x / (1.0f + exponential(-maximum(y, Floats{} - 80.0f))); }

inline Floats activate(Floats x, int activation) {
  switch (activation) {
    case kRelu:
      return maximum(x, Floats{});
    case kSilu:
      return times_logistic(x, x);
    case kGeluTanh:  // (1 + tanh(y)) / 2 is the logistic function of 2y.
      return times_logistic(x, x * (1.59576912f + 0.0713548163f * x * x));
    default: {  // The normal distribution's tail, by Abramowitz and Stegun's formula 26.2.17.
      Floats size = absolute(x), t = 1.0f / (1.0f + 0.2316419f * size);
      Floats series =
          t * (0.31938153f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
      return maximum(x, Floats{}) - size * 0.39894228f * exponential(-0.5f * x * x) * series;
    }
  }
}

}  // namespace dragoman
