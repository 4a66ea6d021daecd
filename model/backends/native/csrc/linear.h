// The int8 matrix product, with scales, bias and residual applied as each tile is finished.
#pragma once

#include "quantize.h"
#include "threads.h"

namespace dragoman {

enum class Write { kReplace, kAdd };

class Linear {
 public:
  // `weights` is [outputs, inputs]; `bias` may be null.
  void set(Arena& arena, Threads& threads, const float* weights, const float* bias, int outputs, int inputs) {
    depth_ = round_up(inputs, kBlock);
    panels_ = ceil_div(outputs, kPanel);
    packed_ = arena.allocate<uint8_t>(size_t(panels_) * kPanel * depth_);
    steps_ = arena.allocate<float>(panels_ * kPanel);
    bias_ = arena.allocate<float>(panels_ * kPanel);
    if (bias) std::copy_n(bias, outputs, bias_);
    threads.run(panels_, [&](int index) {
      std::vector<float> values(depth_);
      std::vector<int8_t> levels(depth_);
      for (int column = index * kPanel; column < std::min(outputs, (index + 1) * kPanel); ++column) {
        std::copy_n(weights + size_t(column) * inputs, inputs, values.data());
        steps_[column] = level_step(values.data(), depth_, false);
        to_levels(values.data(), depth_, steps_[column], levels.data());
        uint8_t* packed = panel(index) + column % kPanel * 4;
        for (int k = 0; k < depth_; ++k) packed[k / 4 * kPanel * 4 + k % 4] = uint8_t(levels[k] + isa::kWeightOffset);
      }
    });
  }

  // output[:rows] = or += input[:rows] @ weights.T + bias. Output rows are padded to whole blocks.
  void apply(Threads& threads, const QuantizedRows& input, int rows, Rows<float> output, Write write) const {
    // A task is some panels times some rows: few enough rows to stay in the second-level cache.
    int row_groups = ceil_div(rows, kMostRows);
    int group_rows = round_up(ceil_div(rows, row_groups), isa::kTileRows);
    int wanted = threads.count() * (rows <= isa::kTileRows ? 1 : 8);
    int column_groups = std::min(panels_, ceil_div(wanted, row_groups));
    threads.run(row_groups * column_groups, [&](int task) {
      int first_row = task / column_groups * group_rows, end_row = std::min(rows, first_row + group_rows);
      int group = task % column_groups;
      for (int index = panels_ * group / column_groups; index < panels_ * (group + 1) / column_groups; ++index)
        for (int row = first_row; row < end_row; row += isa::kTileRows)
          tile_of<isa::kTileRows>(end_row - row, input, row, index, output, write);
    });
  }

 private:
  // A panel holds the weights of kPanel columns as [depth / 4, kPanel, 4], read front to back.
  static constexpr int kPanel = isa::kLanes * isa::kTileVectors, kMostRows = 144, kPrefetchBytes = 4096;
  uint8_t* panel(int index) const { return packed_ + size_t(index) * kPanel * depth_; }

  template <int kRows, class... Arguments>
  void tile_of(int rows, const Arguments&... arguments) const {
    if constexpr (kRows > 1)
      if (rows < kRows) return tile_of<kRows - 1>(rows, arguments...);
    tile<kRows>(arguments...);
  }

  template <int kRows>
  __attribute__((noinline)) void tile(const QuantizedRows& input, int row, int index, Rows<float> output,
                                      Write write) const {
    using Totals = int32_t __attribute__((vector_size(4 * isa::kLanes)));
    using Results = float __attribute__((vector_size(4 * isa::kLanes)));
    constexpr int kVectors = isa::kTileVectors;
    const uint8_t* weights = panel(index);
    const int8_t* levels = input.levels[row];
    const size_t stride = input.levels.stride;
    Totals totals[kRows][kVectors] = {};

    for (int block = 0; block < depth_ / kBlock; ++block) {
      isa::Sums sums[kRows][kVectors];
      for (int r = 0; r < kRows; ++r)
        for (int v = 0; v < kVectors; ++v) sums[r][v] = isa::start(input.corrections[row + r][block]);
      for (int k = 0; k < kBlock; k += 4, weights += 4 * kPanel, levels += 4) {
        for (int line = 0; line < 4 * kPanel; line += 64) __builtin_prefetch(weights + kPrefetchBytes + line);
        isa::Bytes columns[kVectors];
        for (int v = 0; v < kVectors; ++v) columns[v] = load<isa::Bytes>(weights + v * sizeof(isa::Bytes));
        for (int r = 0; r < kRows; ++r) {
          isa::Bytes inputs = isa::repeat(load<int32_t>(levels + r * stride));
          for (int v = 0; v < kVectors; ++v) sums[r][v] = isa::dot(sums[r][v], columns[v], inputs);
        }
      }
      for (int r = 0; r < kRows; ++r)
        for (int v = 0; v < kVectors; ++v) totals[r][v] += Totals(isa::widen(sums[r][v]));
    }

    for (int r = 0; r < kRows; ++r) {
      for (int v = 0; v < kVectors; ++v) {
        int column = index * kPanel + v * isa::kLanes;
        float* target = output[row + r] + column;
        Results result = __builtin_convertvector(totals[r][v], Results) * input.steps[row + r];
        result = result * load<Results>(steps_ + column) + load<Results>(bias_ + column);
        store(target, write == Write::kAdd ? result + load<Results>(target) : result);
      }
    }
  }

  int depth_ = 0, panels_ = 0;
  uint8_t* packed_ = nullptr;
  float *steps_ = nullptr, *bias_ = nullptr;
};

}  // namespace dragoman
