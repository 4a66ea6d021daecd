// The output layer is the largest matrix that a step reads. When screened, it is read in four
// bits, and only the tokens that could be among the best are scored again in eight.
#pragma once

#include "candidates.h"
#include "linear.h"
#include "token_table.h"

namespace dragoman {

class OutputLayer {
 public:
  void set(Arena& arena, Threads& threads, const DragomanSpec& spec, const float* weights, const TokenTable& exact,
           const std::vector<float>& bias) {
    exact_ = exact;
    bias_ = bias;
    bias_.resize(spec.vocabulary);
    linear_.set(arena, threads, weights, bias_.data(), spec.vocabulary, spec.width,
                spec.screened ? Packing::kNibbles : Packing::kBytes);
    for (int first = 0; first < spec.vocabulary; first += Logits::kStretch)
      widest_steps_.push_back(largest(linear_.steps() + first, Logits::kStretch));
  }

  const Linear& linear() const { return linear_; }

  // What all of a row's logits lack, as the weights are stored without their mean row.
  float shared_part(const float* state) const { return exact_.dot_mean(state); }

  // Exact logits take a padded state in the form that `prepare` gives it.
  void prepare(const float* state, float* prepared) const { exact_.prepare(state, prepared); }
  float without_bias(int token, const float* prepared) const { return exact_.dot(token, prepared); }
  float exact(int token, const float* prepared) const { return exact_.dot(token, prepared) + bias_[token]; }

  void exact_each(const int32_t* tokens, int count, const float* prepared, float* logits) const {
    constexpr int kAhead = 14;  // The tokens' weights are scattered.
    for (int i = -kAhead; i < count; ++i) {
      if (i + kAhead < count) exact_.prefetch(tokens[i + kAhead]), __builtin_prefetch(&bias_[tokens[i + kAhead]]);
      if (i >= 0) logits[i] = exact(tokens[i], prepared);
    }
  }

  // Gives each token with a bonus its exact logit.
  void make_exact(Logits& logits, const float* state, Bonuses bonuses) const {
    if (bonuses.begin() == bonuses.end()) return;
    float* prepared = scratch<float>(linear_.sizes().size());
    exact_.prepare(state, prepared);
    for (auto [token, value] : bonuses) logits.set(token, exact(token, prepared));
  }

  // Makes exact every logit that can end up among the row's candidates.
  void refine(Logits& logits, const float* state, const DragomanRow& row, const int32_t* history, int banned) const {
    // More than are returned, since the best tokens make up most of a softmax's sum.
    const int spare = row.scored || row.temperature > 0 ? kSpareForDistribution : row.candidates > 1 ? 3 : 0;
    const bool edited = row.repetition_penalty != 1 || row.no_repeat_ngram_size;
    const int wanted = row.candidates + banned + row.bans_end + spare + (edited ? row.position + 1 : 0);
    const int depth = int(linear_.sizes().size()), stretches = int(widest_steps_.size());
    const int padded = round_up(stretches, kSumLanes);
    float *prepared = scratch<float>(depth + padded + wanted), *bounds = prepared + depth, *best = bounds + padded;
    exact_.prepare(state, prepared);

    // Rounding a token's weights moves its logit by |state| * step / sqrt(12), as a standard deviation.
    const Eight squares =
        sum_by_lane(depth, [&](int i) { return load<Floats>(prepared + i) * load<Floats>(prepared + i); });
    const float margin = kDeviations * std::sqrt(lane_sum(squares) / 12);
    for (int i = 0; i < padded; ++i) bounds[i] = i < stretches ? logits.peak(i) + margin * widest_steps_[i] : kNever;

    std::fill_n(best, wanted, kNever);  // The highest exact logits so far, falling.
    for (float bound; (bound = largest(bounds, padded)) > best[wanted - 1];) {
      const int stretch = int(std::find(bounds, bounds + stretches, bound) - bounds);
      bounds[stretch] = kNever;
      const int first = stretch * Logits::kStretch;
      for (int token = first; token < first + Logits::kStretch; ++token) {
        if (!(logits[token] + margin * linear_.steps()[token] > best[wanted - 1])) continue;
        float logit = logits[token] = exact(token, prepared);
        for (int rank = 0; rank < wanted; ++rank)
          if (logit > best[rank]) std::swap(logit, best[rank]);
      }
      logits.refresh(stretch);
    }
    // A penalty below one can lift any token that was seen before.
    for (int i = 0; row.repetition_penalty < 1 && i <= row.position; ++i)
      logits.set(history[i], exact(history[i], prepared));
  }

 private:
  static constexpr float kDeviations = 4;
  static constexpr int kSpareForDistribution = 63;
  Linear linear_;
  TokenTable exact_;
  std::vector<float> bias_, widest_steps_;
};

}  // namespace dragoman
