// A low-rank preview of the output layer, after SVD-softmax (Shim and others, 2017).
//
// A state is projected to a few dimensions, and all logits are estimated from those. Only the
// likeliest tokens, and those that the row names, are computed exactly; only they can be chosen.
// preview.py finds the factors, and checks them.
#pragma once

#include "output_layer.h"

namespace dragoman {

class Preview {
 public:
  // A state is taken as mean + (state - mean) @ down.T @ up, with `down` and `up` [rank, width].
  // `rows` is the most that one call of `estimate` gets.
  Preview(Threads& threads, const DragomanSpec& spec, const OutputLayer& output, const float* mean, const float* down,
          const float* up, int rank, int refined, int rows)
      : spec_(spec),
        output_(output),
        refined_(refined),
        padded_(round_up(spec.vocabulary, kStretch)),
        mean_(mean, mean + spec.width),
        quantized_(arena_, rows, round_up(std::max(spec.width, rank), kBlock)),
        reduced_(arena_, rows, round_up(rank, kBlock) + 16) {
    mean_.resize(round_up(spec.width, kBlock));
    down_.set(arena_, threads, down, nullptr, rank, spec.width, Packing::kBytes);
    set_up(threads, up, rank);
  }

  // Whether the preview can serve this row. Penalties and draws can lift any token, so they need all logits.
  static bool serves(const DragomanRow& row) {
    return row.repetition_penalty == 1 && !row.no_repeat_ngram_size && !row.scored && !(row.temperature > 0);
  }

  // How many floats a row of estimates takes.
  static int room(int vocabulary) { return round_up(vocabulary, kStretch) / 2 + 16; }

  // Estimates vary less than the logits, so their exponentials sum to too little. This is added to that sum's
  // logarithm.
  void set_lift(float lift) { lift_ = lift; }

  size_t bytes() const { return arena_.bytes(); }

  // Estimates the logits of `count` padded states, `state_of(0)` and so on.
  template <class StateOf>
  void estimate(Threads& threads, int count, const StateOf& state_of, Rows<float> estimates) const {
    threads.each_row(count, 16, [&](int row) {
      const float *state = state_of(row), *mean = mean_.data();
      quantized_.set_each(row, down_.sizes(), [=](int i) { return load<Floats>(state + i) - load<Floats>(mean + i); });
    });
    down_.apply(threads, quantized_, count, reduced_, Write::kReplace);
    threads.each_row(count, 32, [&](int row) { quantized_.set(row, reduced_[row], up_.sizes()); });
    up_.apply(threads, quantized_, count, estimates, Write::kRounded);
  }

  // Gives the row's candidates, as `choose_candidates` does, and spoils its estimates. The `named`
  // tokens are computed exactly whatever their estimates; they may repeat. So are those with a bonus.
  void choose(float* row_of_estimates, const float* state, const DragomanRow& row, const int32_t* named,
              int named_count, Bonuses bonuses, const std::vector<int32_t>& banned, int32_t* tokens,
              float* scores) const {
    int16_t* estimates = reinterpret_cast<int16_t*>(row_of_estimates);
    std::fill(estimates + spec_.vocabulary, estimates + padded_, kTaken);
    // A bonus may sink the likeliest tokens, so the threshold is found among the others.
    for (auto [token, value] : bonuses) estimates[token] = kTaken;
    const int16_t least = threshold(estimates, std::max(refined_, kRefinedPerCandidate * row.candidates));

    // The tokens to compute. First come those with a bonus, then those that this row must not choose.
    int32_t* list = scratch<int32_t>(padded_ + 1);
    int count = 0;
    for (auto [token, value] : bonuses) list[count++] = token;
    const int with_bonus = count;
    auto take = [&](int token) {
      if (estimates[token] != kTaken) estimates[token] = kTaken, list[count++] = token;
    };
    for (int32_t token : banned) take(token);
    if (row.bans_end) take(spec_.end_token);
    const int forbidden = count;
    take(spec_.end_token);
    for (int i = 0; i < named_count; ++i) take(named[i]);
    count += take_from(least, estimates, list + count);

    // One further logit stands for all the other tokens together.
    const int depth = int(mean_.size());
    float *prepared = scratch<float>(depth + Logits::room(count + 1)), *values = prepared + depth;
    output_.prepare(state, prepared);
    output_.exact_each(list, count, prepared, values);
    const bool has_beams = row.candidates > 1;
    list[count] = spec_.end_token;
    values[count] = has_beams ? log_sum_of_rest(estimates, least) + lift_ : kNever;
    Logits logits(values, count + 1);

    float offset = has_beams && !spec_.renormalize ? logits.log_sum() : 0;
    for (int i = 0; i < forbidden; ++i)
      if (i >= with_bonus || is_forbidden(list[i], row, banned)) logits.set(i, kNever);
    if (has_beams && spec_.renormalize) offset = logits.log_sum();
    logits.set(count, kNever);
    for (int i = 0; i < with_bonus; ++i) logits.set(i, logits[i] + bonuses.first[i].value);
    find_best(logits, row.candidates, tokens, scores);
    for (int i = 0; i < row.candidates; ++i) {
      tokens[i] = list[tokens[i]];
      scores[i] = scores[i] > kNever ? scores[i] - bonuses.of(tokens[i]) - offset : kNever;
    }
  }

 private:
  // An estimate is a 16-bit number of these units, which halves the bytes that a step writes and reads.
  static constexpr float kUnitsPerLogit = 32, kLowestBias = -500;
  static constexpr int16_t kTaken = INT16_MIN;
  // A column is every kColumns-th token of a stretch, however wide the vectors are.
  static constexpr int kStretch = 512, kColumns = 32, kShorts = kVectorBytes / 2;
  static constexpr int kRefinedPerCandidate = 16;

  bool is_forbidden(int token, const DragomanRow& row, const std::vector<int32_t>& banned) const {
    return (row.bans_end && token == spec_.end_token) || std::find(banned.begin(), banned.end(), token) != banned.end();
  }

  // Multiplies the output layer by `up`, which gives each token `rank` weights.
  void set_up(Threads& threads, const float* up, int rank) {
    Arena passing;
    const Rows<float> prepared(passing, rank + 1, mean_.size()), weights(passing, spec_.vocabulary, rank);
    float *bias = passing.allocate<float>(spec_.vocabulary), *padded = passing.allocate<float>(mean_.size());
    for (int k = 0; k < rank; ++k) {
      std::copy_n(up + size_t(k) * spec_.width, spec_.width, padded);
      output_.prepare(padded, prepared[k]);
    }
    output_.prepare(mean_.data(), prepared[rank]);
    constexpr int kTogether = 32;  // Tokens, which stay in the first-level cache.
    threads.run(ceil_div(spec_.vocabulary, kTogether), [&](int task) {
      const int first = task * kTogether, end = std::min(first + kTogether, spec_.vocabulary);
      for (int k = 0; k < rank; ++k)
        for (int token = first; token < end; ++token)
          weights[token][k] = kUnitsPerLogit * output_.without_bias(token, prepared[k]);
      // Some models ban a token by a bias of minus infinity.
      for (int token = first; token < end; ++token)
        bias[token] = kUnitsPerLogit * std::max(output_.exact(token, prepared[rank]), kLowestBias);
    });
    up_.set(arena_, threads, weights.data, bias, spec_.vocabulary, rank, Packing::kBytes);
  }

  // An estimate that `wanted` tokens reach, and few more: the `wanted`-th highest of the columns' peaks.
  int16_t threshold(const int16_t* estimates, int wanted) const {
    const int count = padded_ / kStretch * kColumns;
    int16_t* peaks = scratch<int16_t>(count);
    for (int first = 0; first < count; first += kColumns, estimates += kStretch) {
      int16_t own[kColumns];
      for (int column = 0; column < kColumns; ++column) {
        int16_t peak = kTaken;
#pragma GCC unroll 16
        for (int i = 0; i < kStretch; i += kColumns) peak = std::max(peak, estimates[i + column]);
        own[column] = peak;
      }
      std::copy_n(own, kColumns, peaks + first);
    }
    int low = kTaken + 1, high = INT16_MAX;
    while (low < high) {
      const int16_t middle = int16_t(high - (high - low) / 2);
      uint16_t reaching = 0;  // It holds the columns of a million tokens.
      for (int column = 0; column < count; ++column) reaching += peaks[column] >= middle;
      if (reaching >= wanted) low = middle;
      else high = middle - 1;
    }
    return int16_t(low);
  }

  // Lists the tokens whose estimates reach `least`, marks them as taken, and returns their number.
  int take_from(int16_t least, int16_t* estimates, int32_t* list) const {
    int taken = 0;
    for (int first = 0; first < padded_; first += 64) {
      uint64_t bits = 0;
      for (int i = 0; i < 64; i += kShorts)
        bits |= uint64_t(isa::lanes_above(load<Shorts>(estimates + first + i), int16_t(least - 1))) << i;
      for (; bits; bits &= bits - 1) list[taken++] = first + __builtin_ctzll(bits);
    }
    for (int i = 0; i < taken; ++i) estimates[list[i]] = kTaken;
    return taken;
  }

  // The logarithm of the summed exponentials of the estimates that are left, all below `least`.
  float log_sum_of_rest(const int16_t* estimates, int16_t least) const {
    const Eight sums = sum_by_lane(padded_ / 2, [=](int pair) {
      const Words both = load<Words>(estimates + 2 * pair);
      auto weight = [=](Integers units) { return rough_exponential(as_floats(units - least) * (1 / kUnitsPerLogit)); };
      return weight(Integers(both << 16) >> 16) + weight(Integers(both) >> 16);
    });
    return least / kUnitsPerLogit + logarithm(lane_sum(sums));
  }

  const DragomanSpec& spec_;
  const OutputLayer& output_;
  const int refined_, padded_;  // The fewest tokens computed exactly, and the vocabulary in whole stretches.
  float lift_ = 0;
  Arena arena_;
  std::vector<float> mean_;
  Linear down_, up_;
  QuantizedRows quantized_;
  Rows<float> reduced_;
};

}  // namespace dragoman
