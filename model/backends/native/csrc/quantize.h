// Floats to int8, a row at a time, so that a result never depends on the rest of its batch.
//
// Short sums (see isa.h) add up each half of a block (elements 0 and 1 of every four, or 2 and 3) in 16 bits. By the
// Cauchy-Schwarz inequality such a sum is at most the product of the two halves' Euclidean norms.
// Scales keep every norm within 181, and 181 * 181 < 2^15: no input can overflow. They also keep
// neighbours' sums within 128, since vpmaddubsw saturates at 2^15 and a stored weight is up to 255.
#pragma once

#include "floats.h"
#include "memory.h"

namespace dragoman {

constexpr int kBlock = 128;            // Rows are padded with zeros to whole blocks.
constexpr float kNormLimit = 181 - 4;  // Rounding 64 values adds at most sqrt(64) / 2.

// The smallest step between levels that keeps the bounds above. Weights need no bound on pairs.
// `value(i)` gives a vector, and is called once for each.
template <class Value>
inline float level_step(int count, bool bound_pairs, const Value& value) {
  Floats peak{};
  Eight norm{};
  for (int block = 0; block < count; block += kBlock) {
    Eight squares = sum_by_lane(kBlock, [&](int i) {
      const Floats v = value(block + i), size = absolute(v);
      peak = maximum(peak, bound_pairs ? maximum(size, absolute(v + swap_lanes<1>(v))) : size);
      return v * v;
    });
    squares += swap_lanes<4>(squares);
    norm = maximum(norm, squares + swap_lanes<1>(squares));
  }
  return std::max({lane_max(fold<Eight>(peak, kMaximum)) / 127, std::sqrt(lane_max(norm)) / kNormLimit, 1e-15f});
}

// The step that takes the largest of the values to level `top`.
inline float peak_step(const float* values, int count, int top) {
  const float peak = lane_max(max_by_lane(count, [&](int i) { return absolute(load<Floats>(values + i)); }));
  return std::max(peak / top, 1e-15f);
}

// Rounds whole blocks. Lane i of the result sums the levels i, i + 8 and so on.
inline EightIntegers to_levels(const float* values, int count, float step, int8_t* levels) {
  const float inverse = 1 / step;
  Integers sums{};
  for (int i = 0; i < count; i += 4 * kFloats) {
    Integers four[4];
    for (int v = 0; v < 4; ++v) sums += four[v] = rounded(load<Floats>(values + i + v * kFloats) * inverse);
    isa::store_bytes(levels + i, four);
  }
  return fold<EightIntegers>(sums, kAdd);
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
  float* steps = nullptr;
  // What cancels the weights' offset: each row's sum of levels, and for short sums each block's
  // starting value, as [blocks, capacity].
  int32_t *sums = nullptr, *starts = nullptr;
  size_t capacity = 0;

  QuantizedRows() = default;
  // The odd stride spreads a tile's rows over the cache's sets.
  QuantizedRows(Arena& arena, int rows, int width)
      : levels(arena, rows, width + 64),
        steps(arena.allocate<float>(rows)),
        sums(arena.allocate<int32_t>(rows)),
        starts(arena.allocate<int32_t>(size_t(rows) * width / kBlock)),
        capacity(rows) {}

  QuantizedRows from(int row) const {
    QuantizedRows rest = *this;
    rest.levels = levels.from(row), rest.steps += row, rest.sums += row, rest.starts += row;
    return rest;
  }

  void set(int row, const float* given, const std::vector<float>& sizes) const {
    set_each(row, sizes, [&](int i) { return load<Floats>(given + i); });
  }

  // `given(i)` is the vector of values from i on.
  template <class Given>
  void set_each(int row, const std::vector<float>& sizes, const Given& given) const {
    const int count = int(sizes.size());
    const float* factors = sizes.data();
    float* values = scratch<float>(count);
    const float step = level_step(count, true, [&](int i) {
      const Floats value = given(i) * load<Floats>(factors + i);
      store(values + i, value);
      return value;
    });
    int32_t total = 0;
    for (int first = 0; first < count; first += kBlock) {
      EightIntegers own = to_levels(values + first, kBlock, step, levels[row] + first);
      own += swap_lanes<4>(own);
      own += swap_lanes<1>(own);
      auto start = [](int half_sum) { return uint32_t(uint16_t(-isa::kProduct.weight_offset * half_sum)); };
      if (isa::kProduct.short_sums)
        starts[first / kBlock * capacity + row] = int32_t(start(own[0]) | start(own[2]) << 16);
      total += own[0] + own[2];
    }
    steps[row] = step, sums[row] = total;
  }
};

}  // namespace dragoman
