// A row of logits in stretches, with each stretch's peak: most are too low to need a closer look.
#pragma once

#include "floats.h"

namespace dragoman {

class Logits {
 public:
  static constexpr int kStretch = 64;

  // How many floats a row takes: whole stretches, then their peaks.
  static int room(int vocabulary) { return ceil_div(vocabulary, kStretch) * (kStretch + 1) + kSumLanes; }

  Logits(float* values, int vocabulary)
      : stretches_(ceil_div(vocabulary, kStretch)), values_(values), peaks_(values + stretches_ * kStretch) {
    std::fill(values + vocabulary, values + room(vocabulary), kNever);
    for (int stretch = 0; stretch < stretches_; ++stretch) refresh(stretch);
  }

  int stretches() const { return stretches_; }
  float* stretch(int index) const { return values_ + index * kStretch; }  // After writing, `refresh` it.
  float& operator[](int token) const { return values_[token]; }           // Likewise.
  float peak(int stretch) const { return peaks_[stretch]; }
  float top() const { return largest(peaks_, round_up(stretches_, kSumLanes)); }

  void refresh(int index) { peaks_[index] = largest(stretch(index), kStretch); }
  void skip(int stretch) { peaks_[stretch] = kNever; }
  void set(int token, float value) { values_[token] = value, refresh(token / kStretch); }

  float log_sum() const {
    const float best = top();
    Eight sum{};
    for (int index = 0; index < stretches_; ++index) {
      const float* values = stretch(index);
      if (peaks_[index] > best - kExactWithin)
        sum += sum_by_lane(kStretch, [&](int i) { return exponential(load<Floats>(values + i) - best); });
      else if (peaks_[index] > best - kCountedWithin)
        sum += sum_by_lane(kStretch, [&](int i) { return rough_exponential(load<Floats>(values + i) - best); });
    }
    return best + logarithm(lane_sum(sum));
  }

 private:
  // An unlikely token hardly counts, but with label smoothing all of them together do.
  static constexpr float kExactWithin = 7, kCountedWithin = 20;

  int stretches_;
  float *values_, *peaks_;
};

}  // namespace dragoman
