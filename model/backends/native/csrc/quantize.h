// Floats to int8, a row at a time, so that a result never depends on the rest of its batch.
//
// AVX2 sums each half of a block (elements 0 and 1 of every four, or 2 and 3) in 16 bits. By the
// Cauchy-Schwarz inequality such a sum is at most the product of the two halves' Euclidean norms.
// Scales keep every norm within 181, and 181 * 181 < 2^15: no input can overflow. They also keep
// neighbours' sums within 128, since vpmaddubsw saturates at 2^15 and a stored weight is up to 255.
#pragma once

#include "floats.h"
#include "memory.h"

namespace dragoman {

constexpr int kBlock = 128;           // Rows are padded with zeros to whole blocks.
constexpr float kNormLimit = 181 - 4;  // Rounding 64 values adds at most sqrt(64) / 2.

// The smallest step between levels that keeps the bounds above. Weights need no bound on pairs.
inline float level_step(const float* values, int count, bool bound_pairs) {
  Floats peak{}, norm{};
  for (int block = 0; block < count; block += kBlock) {
    Floats squares{};
    for (int i = block; i < block + kBlock; i += 8) {
      Floats v = load<Floats>(values + i);
      squares += v * v;
      peak = maximum(peak, bound_pairs ? maximum(absolute(v), absolute(v + swap_neighbours(v))) : absolute(v));
    }
    squares += swap_halves(squares);
    norm = maximum(norm, squares + swap_neighbours(squares));
  }
  return std::max({lane_max(peak) / 127, std::sqrt(lane_max(norm)) / kNormLimit, 1e-15f});
}

// The step that takes the largest of the values, a multiple of eight of them, to level `top`.
inline float peak_step(const float* values, int count, int top) {
  Floats peak{};
  for (int i = 0; i < count; i += 8) peak = maximum(peak, absolute(load<Floats>(values + i)));
  return std::max(lane_max(peak) / top, 1e-15f);
}

inline void to_levels(const float* __restrict values, int count, float step, int8_t* __restrict levels) {
  float inverse = 1 / step;
  for (int i = 0; i < count; ++i) {
    float shifted = values[i] * inverse + kRounder;
    levels[i] = int8_t(load<uint32_t>(&shifted));
  }
}

// Each input's root mean square weight, for a matrix [outputs, inputs]; `padded` long.
//
// Trained models pair huge activations with small weights, and a few such inputs would use up a
// row's levels. Dividing the weights by these sizes, and multiplying the activations, evens both.
inline std::vector<float> input_sizes(const float* weights, int outputs, int inputs, int padded) {
  std::vector<float> sizes(padded);
  for (size_t row = 0; row < size_t(outputs); ++row)
    for (int k = 0; k < inputs; ++k) sizes[k] += weights[row * inputs + k] * weights[row * inputs + k];
  for (int k = 0; k < inputs; ++k) sizes[k] = std::max(std::sqrt(sizes[k] / outputs), 1e-12f);
  return sizes;
}

// The activations that enter a matrix product.
struct QuantizedRows {
  Rows<int8_t> levels;
  int32_t* corrections = nullptr;  // [blocks, capacity]: see isa.h.
  size_t capacity = 0;
  float* steps = nullptr;

  QuantizedRows() = default;
  // The odd stride spreads a tile's rows over the cache's sets.
  QuantizedRows(Arena& arena, int rows, int width)
      : levels(arena, rows, width + 64),
        corrections(arena.allocate<int32_t>(size_t(rows) * width / kBlock)),
        capacity(rows),
        steps(arena.allocate<float>(rows)) {}

  QuantizedRows from(int row) const {
    QuantizedRows rest = *this;
    rest.levels = levels.from(row), rest.corrections += row, rest.steps += row;
    return rest;
  }

  void set(int row, const float* given, const std::vector<float>& sizes) const {
    const int count = int(sizes.size());
    float* values = scratch<float>(count);
    for (int i = 0; i < count; i += 8) store(values + i, load<Floats>(given + i) * load<Floats>(&sizes[i]));
    steps[row] = level_step(values, count, true);
    to_levels(values, count, steps[row], levels[row]);
    for (int block = 0; block < count / kBlock; ++block) {
      // Bytes are made unsigned and summed two to a word: the low half below, the high half above.
      Words sums{};
      for (int i = 0; i < kBlock; i += 32) {
        Words bytes = load<Words>(levels[row] + block * kBlock + i) ^ 0x80808080u;
        sums += (bytes & 0x00ff00ffu) + (bytes >> 8 & 0x00ff00ffu);
      }
      uint32_t both = 0;
      for (int lane = 0; lane < 8; ++lane) both += sums[lane];
      constexpr int kAdded = 128 * kBlock / 2;
      corrections[block * capacity + row] = isa::correction(int(both & 0xffff) - kAdded, int(both >> 16) - kAdded);
    }
  }
};

}  // namespace dragoman
