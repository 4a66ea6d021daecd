// An int8 row for each token: the embeddings, and the exact side of the output layer.
#pragma once

#include <numeric>

#include "quantize.h"

namespace dragoman {

// A weight is the column's mean + level * the token's step * the column's size. These rows meet
// only floats, so unlike a Linear's they can use all 255 levels.
class TokenTable {
 public:
  void set(Arena& arena, const float* weights, const float* mean, int count, int width) {
    const int padded = round_up(width, kBlock);
    mean_.assign(mean, mean + width);
    levels_ = {arena, size_t(count), size_t(padded)};
    steps_ = arena.allocate<float>(count);
    sizes_ = input_sizes(weights, count, width, padded);
    std::vector<float> values(padded);
    for (int token = 0; token < count; ++token, weights += width) {
      for (int i = 0; i < width; ++i) values[i] = weights[i] / sizes_[i];
      steps_[token] = peak_step(values.data(), padded, 127);
      to_levels(values.data(), padded, steps_[token], levels_[token]);
    }
  }

  void look_up(int token, float scale, float* __restrict output) const {
    const int8_t* levels = levels_[token];
    const float step = steps_[token];
    for (size_t i = 0; i < mean_.size(); ++i) output[i] = (mean_[i] + levels[i] * step * sizes_[i]) * scale;
  }

  // What `dot` leaves out: the same for every token.
  float dot_mean(const float* state) const { return std::inner_product(mean_.begin(), mean_.end(), state, 0.0f); }

  // Puts a padded state into the form that `dot` takes: times the sizes, and with each 64 values
  // in the order in which shifts take the bytes out of sixteen words.
  void prepare(const float* state, float* prepared) const {
    const float* sizes = sizes_.data();
    for (size_t first = 0; first < levels_.stride; first += 64)
      for (int i = 0; i < 16; ++i)
        for (int byte = 0; byte < 4; ++byte)
          prepared[first + 16 * byte + i] = state[first + 4 * i + byte] * sizes[first + 4 * i + byte];
  }

  void prefetch(int token) const {
    for (size_t line = 0; line < levels_.stride; line += 64) __builtin_prefetch(levels_[token] + line);
    __builtin_prefetch(steps_ + token);
  }

  float dot(int token, const float* prepared) const {
    const int8_t* levels = levels_[token];
    const Eight sums = sum_by_lane(int(levels_.stride / 4), [&](int word) {
      const Words words = load<Words>(levels + 4 * word);
      const float* own = prepared + word / 16 * 64 + word % 16;
      auto term = [&](int byte) {
        return as_floats(Integers(words << (24 - 8 * byte)) >> 24) * load<Floats>(own + 16 * byte);
      };
      return (term(0) + term(1)) + (term(2) + term(3));
    });
    return lane_sum(sums) * steps_[token];
  }

 private:
  Rows<int8_t> levels_;
  float* steps_ = nullptr;
  std::vector<float> mean_, sizes_;
};

}  // namespace dragoman
