// From one row of logits to its best few tokens, by the rules that model/interface.py states.
#pragma once

#include <vector>

#include "floats.h"
#include "interface.h"
#include "memory.h"

namespace dragoman {

// A row of logits in stretches, with each stretch's peak: most are too low to need a closer look.
class Logits {
 public:
  static constexpr int kStretch = 64;

  // How many floats a row takes: whole stretches, then their peaks.
  static int room(int vocabulary) { return ceil_div(vocabulary, kStretch) * (kStretch + 1) + 8; }

  Logits(float* values, int vocabulary)
      : stretches_(ceil_div(vocabulary, kStretch)), values_(values), peaks_(values + stretches_ * kStretch) {
    std::fill(values + vocabulary, values + room(vocabulary), kNever);
    for (int stretch = 0; stretch < stretches_; ++stretch) refresh(stretch);
  }

  float& operator[](int token) { return values_[token]; }  // After writing, `refresh` its stretch.
  float peak(int stretch) const { return peaks_[stretch]; }
  void refresh(int stretch) { peaks_[stretch] = largest(values_ + stretch * kStretch, kStretch); }
  void set(int token, float value) { values_[token] = value, refresh(token / kStretch); }

  // `history` holds the row's position + 1 tokens so far. The true logits are these plus `shared`.
  void choose(const DragomanRow& row, const int32_t* history, float shared, const std::vector<int32_t>& banned,
              const DragomanSpec& spec, int32_t* tokens, float* scores) {
    const bool scored = row.candidates > 1, penalized = row.repetition_penalty != 1, renormalize = spec.renormalize;
    // A score is logit - offset. Where a later normalisation cancels the offset, it is skipped.
    float offset = scored && (penalized || !renormalize) ? log_sum() : -shared;
    if (penalized) penalize(history, row.position + 1, row.repetition_penalty, offset);
    if (row.no_repeat_ngram_size) ban_repeats(history, row.position + 1, row.no_repeat_ngram_size);
    for (int32_t token : banned) set(token, kNever);
    if (row.bans_end) set(spec.end_token, kNever);
    if (scored && renormalize) offset = log_sum();
    best(row.candidates, tokens, scores);
    for (int i = 0; i < row.candidates; ++i) scores[i] = scores[i] > kNever ? scores[i] - offset : kNever;
  }

  float log_sum() const {
    const float top = largest(peaks_, round_up(stretches_, 8));
    Floats sum{};
    for (int stretch = 0; stretch < stretches_; ++stretch) {
      if (peaks_[stretch] < top - 20) continue;  // Below what a float32 sum can hold.
      for (int i = 0; i < kStretch; i += 8) sum += exponential(load<Floats>(values_ + stretch * kStretch + i) - top);
    }
    return top + logarithm(lane_sum(sum));
  }

 private:
  void penalize(const int32_t* history, int length, float penalty, float offset) {
    for (int i = 0; i < length; ++i) {
      if (std::find(history, history + i, history[i]) != history + i) continue;
      const float score = values_[history[i]] - offset;
      set(history[i], (score < 0 ? score * penalty : score / penalty) + offset);
    }
  }

  void ban_repeats(const int32_t* history, int length, int size) {
    for (int start = 0; start + size <= length; ++start)
      if (std::equal(history + start, history + start + size - 1, history + length - size + 1))
        set(history[start + size - 1], kNever);
  }

  void best(int count, int32_t* tokens, float* scores) const {
    std::fill_n(tokens, count, 0);
    std::fill_n(scores, count, kNever);
    for (int stretch = 0; stretch < stretches_; ++stretch) {
      if (!(peaks_[stretch] > scores[count - 1])) continue;
      for (int token = stretch * kStretch; token < (stretch + 1) * kStretch; ++token) {
        if (!(values_[token] > scores[count - 1])) continue;
        int rank = count - 1;
        for (; rank > 0 && values_[token] > scores[rank - 1]; --rank)
          tokens[rank] = tokens[rank - 1], scores[rank] = scores[rank - 1];
        tokens[rank] = token, scores[rank] = values_[token];
      }
    }
  }

  int stretches_;
  float *values_, *peaks_;
};

}  // namespace dragoman
