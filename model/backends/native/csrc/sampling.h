// Draws a token from a row of logits, by temperature, top-k and top-p.
#pragma once

#include "interface.h"
#include "logits.h"

namespace dragoman {

class Distribution {
 public:
  // Turns the logits, in place, into weights of at most one.
  Distribution(Logits& logits, float temperature) : weights_(logits) {
    const float top = logits.top(), inverse = 1 / std::max(temperature, kColdest);
    for (int stretch = 0; stretch < logits.stretches(); ++stretch) {
      float* values = logits.stretch(stretch);
      if (!((logits.peak(stretch) - top) * inverse > kLeastExponent)) {
        logits.skip(stretch);
        continue;
      }
      for (int i = 0; i < Logits::kStretch; i += kFloats)
        store(values + i, exponential((load<Floats>(values + i) - top) * inverse));
      logits.refresh(stretch);
    }
  }

  // The token at `chance` along what top-k and top-p leave. Each cut is a least weight.
  int draw(const DragomanRow& row) const {
    float least = kLeastWeight;
    if (row.top_k > 0) least = highest_cut(least, row.top_k, false);
    if (row.top_p < 1) least = highest_cut(least, row.top_p * measure(least, true), true);
    double left = row.chance * measure(least, true);
    int drawn = 0;  // The last that could be, should rounding leave some over.
    for (int stretch = 0; stretch < weights_.stretches(); ++stretch) {
      if (!(weights_.peak(stretch) >= least)) continue;
      drawn = stretch;
      const float mass = measure_stretch(stretch, least, true);
      if (left < mass) return draw_within(stretch, least, left);
      left -= mass;
    }
    return draw_within(drawn, least, Logits::kStretch);
  }

 private:
  static constexpr float kColdest = 1e-6f;                               // A lower temperature changes nothing.
  static constexpr float kLeastExponent = -25, kLeastWeight = 1.4e-11f;  // The second is e to the first.

  // The sum, or else the number, of the weights of at least `least`.
  float measure_stretch(int stretch, float least, bool by_mass) const {
    const float* values = weights_.stretch(stretch);
    return lane_sum(sum_by_lane(Logits::kStretch, [&](int i) {
      // Positive floats are in the order of their bits.
      const Integers bits = load<Integers>(values + i), is_kept = (load<int32_t>(&least) - 1 - bits) >> 31;
      return Floats(is_kept & (by_mass ? bits : Integers(Floats{} + 1.0f)));
    }));
  }

  double measure(float least, bool by_mass) const {
    double total = 0;
    for (int stretch = 0; stretch < weights_.stretches(); ++stretch)
      if (weights_.peak(stretch) >= least) total += measure_stretch(stretch, least, by_mass);
    return total;
  }

  // By bisection over the floats from `lowest` to one, which needs no sorting.
  float highest_cut(float lowest, double wanted, bool by_mass) const {
    const float one = 1;
    int32_t low = load<int32_t>(&lowest), high = load<int32_t>(&one);
    while (low < high) {
      const int32_t middle = high - (high - low) / 2;
      if (measure(load<float>(&middle), by_mass) >= wanted) low = middle;
      else high = middle - 1;
    }
    return load<float>(&low);
  }

  int draw_within(int stretch, float least, double left) const {
    int drawn = 0;
    for (int i = 0; i < Logits::kStretch && left >= 0; ++i) {
      if (const float weight = weights_.stretch(stretch)[i]; weight >= least)
        drawn = stretch * Logits::kStretch + i, left -= weight;
    }
    return drawn;
  }

  const Logits& weights_;
};

}  // namespace dragoman
