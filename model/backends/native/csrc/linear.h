// The int8 matrix product, with scales, bias and residual applied as each tile is finished.
#pragma once

#include <optional>

#include "quantize.h"
#include "sparse.h"
#include "threads.h"

namespace dragoman {

enum class Write { kReplace, kAdd };

enum class Packing {
  kBytes,
  kAlsoByInput,  // A second copy, for inputs that are never negative and mostly zero: see sparse.h.
  kNibbles,      // Four bits a weight: half the bytes to fetch, and only an estimate.
};

class Linear {
 public:
  // `weights` is [outputs, inputs]; `bias` may be null.
  void set(Arena& arena, Threads& threads, const float* weights, const float* bias, int outputs, int inputs,
           Packing packing) {
    depth_ = round_up(inputs, kBlock);
    panels_ = ceil_div(outputs, kPanel);
    nibbles_ = packing == Packing::kNibbles;
    sizes_ = input_sizes(weights, outputs, inputs, depth_);
    packed_ = {arena, size_t(panels_), size_t(kPanel * depth_ / (nibbles_ ? 2 : 1))};
    steps_ = arena.allocate<float>(round_up(outputs, kBlock));
    bias_ = arena.allocate<float>(round_up(outputs, kBlock));
    if (bias) std::copy_n(bias, outputs, bias_);
    if (packing == Packing::kAlsoByInput) by_input_.emplace(arena, panels_ * kPanel, depth_);
    threads.each_row(outputs, kBlock, [&](int column) { pack(column, weights + size_t(column) * inputs, inputs); });
  }

  // What `QuantizedRows::set` must multiply this layer's inputs by.
  const std::vector<float>& sizes() const { return sizes_; }
  const float* steps() const { return steps_; }

  // output[:rows] = or += input[:rows] @ weights.T + bias. Output rows are padded to whole blocks.
  void apply(Threads& threads, const QuantizedRows& input, int rows, Rows<float> output, Write write) const {
    if (by_input_ && by_input_->pays(input.levels[0])) {
      return threads.each_row(rows, 4, [&](int row) {
        const int32_t* totals = by_input_->multiply(input.levels[row]);
        for (int column = 0; column < panels_ * kPanel; column += isa::kLanes)
          finish(load<Totals>(totals + column), input.steps[row], scales_at(column), output[row] + column, write);
      });
    }
    // A task is some panels times some rows: few enough rows to stay in the second-level cache.
    int row_groups = ceil_div(rows, kMostRows);
    int group_rows = round_up(ceil_div(rows, row_groups), isa::kTileRows);
    int wanted = threads.count() * (rows <= isa::kTileRows ? 1 : 8);
    int column_groups = std::min(panels_, ceil_div(wanted, row_groups));
    threads.run(row_groups * column_groups, [&](int task) {
      int first_row = task / column_groups * group_rows, end_row = std::min(rows, first_row + group_rows);
      int group = task % column_groups, tile_count = ceil_div(end_row - first_row, isa::kTileRows);
      if (tile_count <= 0) return;
      const int pace = ceil_div(int(packed_.stride), tile_count * depth_ / 4);
      for (int index = panels_ * group / column_groups; index < panels_ * (group + 1) / column_groups; ++index) {
        const uint8_t* weights = nibbles_ ? unpack(packed_[index]) : packed_[index];
        Prefetch next{packed_[index + 1], pace};
        cover<isa::kTileRows>(input, first_row, end_row, weights, next, index * kPanel, output, write);
      }
    });
  }

 private:
  // A panel holds the weights of kPanel columns as [depth / 4, kPanel, 4], read front to back.
  static constexpr int kPanel = isa::kLanes * isa::kTileVectors, kMostRows = 144;

  // The tiles of one panel share out the fetching of the next, so that memory works all the while.
  struct Prefetch {
    const uint8_t* address;
    int pace;  // Bytes for each four inputs.
  };
  using Totals = int32_t __attribute__((vector_size(4 * isa::kLanes)));
  using Results = float __attribute__((vector_size(4 * isa::kLanes)));

  void pack(int column, const float* weights, int inputs) {
    float* values = scratch<float>(depth_);
    int8_t* levels = scratch<int8_t>(depth_);
    for (int k = 0; k < depth_; ++k) values[k] = k < inputs ? weights[k] / sizes_[k] : 0;
    steps_[column] = nibbles_ ? peak_step(values, depth_, 7) : level_step(values, depth_, false);
    to_levels(values, depth_, steps_[column], levels);
    uint8_t* packed = packed_[column / kPanel] + column % kPanel * 4;
    for (int k = 0, stored = nibbles_ ? depth_ / 2 : depth_; k < stored; ++k) {
      // The low four bits of a byte serve the first half of the inputs, the high four the second.
      const int byte = nibbles_ ? (levels[k] + 8) | (levels[k + stored] + 8) << 4 : levels[k] + isa::kWeightOffset;
      packed[k / 4 * kPanel * 4 + k % 4] = uint8_t(byte);
    }
    if (by_input_) by_input_->set(column, levels);
  }

  // Widens a panel of nibbles into the first-level cache, once for all rows.
  const uint8_t* unpack(const uint8_t* nibbles) const {
    using Lanes = uint8_t __attribute__((vector_size(4 * isa::kLanes)));
    const size_t half = packed_.stride;
    uint8_t* bytes = scratch<uint8_t>(2 * half);
    for (size_t i = 0; i < half; i += sizeof(Lanes)) {
      __builtin_prefetch(nibbles + 2 * half + i, 0, 2);
      const Totals both = load<Totals>(nibbles + i);
      store(bytes + i, Lanes(both & 0x0f0f0f0f) + uint8_t(isa::kWeightOffset - 8));
      store(bytes + half + i, Lanes(both >> 4 & 0x0f0f0f0f) + uint8_t(isa::kWeightOffset - 8));
    }
    return bytes;
  }

  struct Scales {
    Results steps, bias;
  };
  Scales scales_at(int column) const { return {load<Results>(steps_ + column), load<Results>(bias_ + column)}; }

  static void finish(Totals totals, float step, const Scales& scales, float* target, Write write) {
    const Results result = __builtin_convertvector(totals, Results) * step * scales.steps + scales.bias;
    store(target, write == Write::kAdd ? result + load<Results>(target) : result);
  }

  // One panel for the rows from `row` to `end`: tiles of kRows, then a smaller one for what is left.
  template <int kRows, class... Rest>
  void cover(const QuantizedRows& input, int row, int end, Rest&&... rest) const {
    if (end - row >= kRows) tiles<kRows>(input, row, end, rest...);
    if constexpr (kRows > 1) cover<kRows - 1>(input, end - (end - row) % kRows, end, rest...);
  }

  template <int kRows>
  __attribute__((noinline)) void tiles(const QuantizedRows& input, int row, int end, const uint8_t* panel, Prefetch& next,
                                       int column, const Rows<float>& output, Write write) const {
    constexpr int kVectors = isa::kTileVectors;
    const size_t stride = input.levels.stride, blocks = depth_ / kBlock, output_stride = output.stride;
    const size_t pace = next.pace;
    const uint8_t* ahead = next.address;
    Scales scales[kVectors];
    for (int v = 0; v < kVectors; ++v) scales[v] = scales_at(column + v * isa::kLanes);

    for (; row + kRows <= end; row += kRows) {
      const uint8_t* weights = panel;
      const int8_t* levels = input.levels[row];
      const int32_t* corrections = input.corrections + row;
      float* target = output[row] + column;
      for (int r = 0; r < kRows; ++r) __builtin_prefetch(target + r * output_stride, 1);
      Totals totals[kRows][kVectors] = {};
      for (size_t block = 0; block < blocks; ++block, corrections += input.capacity) {
        isa::Sums sums[kRows][kVectors];
        for (int r = 0; r < kRows; ++r)
          for (int v = 0; v < kVectors; ++v) sums[r][v] = isa::start(corrections[r]);
        auto four_inputs = [&]() __attribute__((always_inline)) {
          for (int line = 0; line < 4 * kPanel; line += 64) __builtin_prefetch(ahead + line, 0, 2);
          isa::Bytes columns[kVectors];
          for (int v = 0; v < kVectors; ++v) columns[v] = load<isa::Bytes>(weights + v * sizeof(isa::Bytes));
          for (int r = 0; r < kRows; ++r) {
            const isa::Bytes inputs = isa::repeat(load<int32_t>(levels + r * stride));
            for (int v = 0; v < kVectors; ++v) sums[r][v] = isa::dot(sums[r][v], columns[v], inputs);
          }
          weights += 4 * kPanel, levels += 4, ahead += pace;
        };
        for (int k = 0; k < kBlock; k += 16) four_inputs(), four_inputs(), four_inputs(), four_inputs();
        for (int r = 0; r < kRows; ++r)
          for (int v = 0; v < kVectors; ++v) totals[r][v] += Totals(isa::widen(sums[r][v]));
      }
      const float* steps = input.steps + row;
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r, target += output_stride)
        for (int v = 0; v < kVectors; ++v) finish(totals[r][v], steps[r], scales[v], target + v * isa::kLanes, write);
    }
    next.address = ahead;
  }

  int depth_ = 0, panels_ = 0;
  bool nibbles_ = false;
  Rows<uint8_t> packed_;  // A panel in each row.
  std::optional<SparseProduct> by_input_;
  std::vector<float> sizes_;
  float *steps_ = nullptr, *bias_ = nullptr;
};

}  // namespace dragoman
