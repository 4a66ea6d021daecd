// From one row of logits to its best few tokens, by the rules that model/plan.py states.
#pragma once

#include <vector>

#include "floats.h"
#include "interface.h"

namespace dragoman {

// A row of logits, padded with kNever to a multiple of kStride.
class Logits {
 public:
  static constexpr int kStride = 64;

  Logits(float* values, int vocabulary) : values_(values), count_(round_up(vocabulary, kStride)) {
    std::fill(values + vocabulary, values + count_, kNever);
  }

  // `history` holds the row's position + 1 tokens so far.
  void choose(const DragomanRow& row, const int32_t* history, const std::vector<int32_t>& banned, bool renormalize,
              int32_t* tokens, float* scores) {
    const bool scored = row.candidates > 1, penalized = row.repetition_penalty != 1;
    // A score is logit - offset. Where a later normalisation cancels the offset, it is skipped.
    float offset = scored && (penalized || !renormalize) ? log_sum() : 0;
    if (penalized) penalize(history, row.position + 1, row.repetition_penalty, offset);
    if (row.no_repeat_ngram_size) ban_repeats(history, row.position + 1, row.no_repeat_ngram_size);
    for (int32_t token : banned) values_[token] = kNever;
    if (scored && renormalize) offset = log_sum();
    best(row.candidates, tokens, scores);
    for (int i = 0; i < row.candidates; ++i) scores[i] = scores[i] > kNever ? scores[i] - offset : kNever;
  }

 private:
  float stretch_max(int first) const { return largest(values_ + first, kStride); }

  float log_sum() const {
    Floats peaks[4] = {load<Floats>(values_), load<Floats>(values_), load<Floats>(values_), load<Floats>(values_)};
    for (int i = 0; i < count_; i += 32)
      for (int part = 0; part < 4; ++part) peaks[part] = maximum(peaks[part], load<Floats>(values_ + i + 8 * part));
    const float peak = lane_max(maximum(maximum(peaks[0], peaks[1]), maximum(peaks[2], peaks[3])));
    Floats sum{};
    for (int i = 0; i < count_; i += 8) sum += exponential(load<Floats>(values_ + i) - peak);
    return peak + logarithm(lane_sum(sum));
  }

  void penalize(const int32_t* history, int length, float penalty, float offset) {
    for (int i = 0; i < length; ++i) {
      if (std::find(history, history + i, history[i]) != history + i) continue;
      float score = values_[history[i]] - offset;
      values_[history[i]] = (score < 0 ? score * penalty : score / penalty) + offset;
    }
  }

  void ban_repeats(const int32_t* history, int length, int size) {
    for (int start = 0; start + size <= length; ++start)
      if (std::equal(history + start, history + start + size - 1, history + length - size + 1))
        values_[history[start + size - 1]] = kNever;
  }

  // Few stretches hold anything better than the worst kept so far, so most need only their maximum.
  void best(int count, int32_t* tokens, float* scores) const {
    std::fill_n(tokens, count, 0);
    std::fill_n(scores, count, kNever);
    for (int first = 0; first < count_; first += kStride) {
      if (!(stretch_max(first) > scores[count - 1])) continue;
      for (int token = first; token < first + kStride; ++token) {
        if (!(values_[token] > scores[count - 1])) continue;
        int rank = count - 1;
        for (; rank > 0 && values_[token] > scores[rank - 1]; --rank)
          tokens[rank] = tokens[rank - 1], scores[rank] = scores[rank - 1];
        tokens[rank] = token, scores[rank] = values_[token];
      }
    }
  }

  float* values_;
  int count_;
};

}  // namespace dragoman
