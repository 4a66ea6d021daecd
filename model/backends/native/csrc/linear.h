// The int8 matrix product, with scales, bias and residual applied as each tile is finished.
#pragma once

#include <optional>

#include "quantize.h"
#include "sparse.h"
#include "threads.h"

namespace dragoman {

enum class Write {
  kReplace,
  kAdd,
  kRounded,  // As 16-bit integers, in the first half of each row. Larger results wrap round.
};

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
    used_ = nibbles_ ? depth_ : round_up(inputs, 16);
    sizes_ = input_sizes(weights, outputs, inputs, depth_);
    packed_ = {arena, size_t(panels_), size_t(kPanel * used_ / (nibbles_ ? 2 : 1))};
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
          finish(load<Totals>(totals + column), input.steps[row], scales_at(column), output[row], column, write);
      });
    }
    // A task is some panels times some rows: few enough rows to stay in the second-level cache.
    int row_groups = ceil_div(rows, kMostRows);
    int group_rows = round_up(ceil_div(rows, row_groups), kTileRows);
    int wanted = threads.count() * (rows <= kTileRows ? 1 : 8);
    int column_groups = std::min(panels_, ceil_div(wanted, row_groups));
    threads.run(row_groups * column_groups, [&](int task) {
      int first_row = task / column_groups * group_rows, end_row = std::min(rows, first_row + group_rows);
      int group = task % column_groups, tile_count = ceil_div(end_row - first_row, kTileRows);
      if (tile_count <= 0) return;
      const int pace = ceil_div(int(packed_.stride), tile_count * used_ / 16);
      for (int index = panels_ * group / column_groups; index < panels_ * (group + 1) / column_groups; ++index) {
        if (nibbles_ && rows <= kMostNibbleRows) {
          nibble_tile<kMostNibbleRows>(input, rows, index, output, write);
          continue;
        }
        const uint8_t* weights = nibbles_ ? unpack(packed_[index]) : packed_[index];
        Prefetch next{packed_[index + 1], pace};
        cover<kTileRows>(input, first_row, end_row, weights, next, index * kPanel, output, write);
      }
    });
  }

 private:
  // A panel holds the weights of kPanel columns as [depth / 4, kPanel, 4], read front to back.
  static constexpr int kTileRows = isa::kProduct.tile_rows, kVectors = isa::kProduct.tile_vectors;
  static constexpr int kPanel = isa::kLanes * kVectors, kMostRows = 144, kOffset = isa::kProduct.weight_offset;
  static constexpr int kMostNibbleRows = 4;  // Up to here, nibbles are widened in registers.

  // The tiles of one panel share out the fetching of the next, so that memory works all the while.
  struct Prefetch {
    const uint8_t* address;
    int pace;  // Bytes for each sixteen inputs.
  };
  using Totals = int32_t __attribute__((vector_size(4 * isa::kLanes)));
  using Results = float __attribute__((vector_size(4 * isa::kLanes)));
  using Rounded = int16_t __attribute__((vector_size(2 * isa::kLanes)));

  void pack(int column, const float* weights, int inputs) {
    float* values = scratch<float>(depth_);
    int8_t* levels = scratch<int8_t>(depth_);
    for (int k = 0; k < depth_; ++k) values[k] = k < inputs ? weights[k] / sizes_[k] : 0;
    steps_[column] = nibbles_ ? peak_step(values, depth_, 7)
                              : level_step(depth_, false, [&](int i) { return load<Floats>(values + i); });
    to_levels(values, depth_, steps_[column], levels);
    uint8_t* packed = packed_[column / kPanel] + column % kPanel * 4;
    for (int k = 0, stored = nibbles_ ? depth_ / 2 : used_; k < stored; ++k) {
      // The low four bits of a byte serve the first half of the inputs, the high four the second.
      const int byte = nibbles_ ? (levels[k] + 8) | (levels[k + stored] + 8) << 4 : levels[k] + kOffset;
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
      const Totals both = load<Totals>(nibbles + i);
      store(bytes + i, Lanes(both & 0x0f0f0f0f) + uint8_t(kOffset - 8));
      store(bytes + half + i, Lanes(both >> 4 & 0x0f0f0f0f) + uint8_t(kOffset - 8));
    }
    return bytes;
  }

  struct Scales {
    Results steps, bias;
  };
  Scales scales_at(int column) const { return {load<Results>(steps_ + column), load<Results>(bias_ + column)}; }

  static void finish(Totals totals, float step, const Scales& scales, float* row, int column, Write write) {
    const Results result = __builtin_convertvector(totals, Results) * step * scales.steps + scales.bias;
    if (write == Write::kRounded) store(row + column / 2, __builtin_convertvector(Totals(result + kRounder), Rounded));
    else store(row + column, write == Write::kAdd ? result + load<Results>(row + column) : result);
  }

  // One panel for the rows from `row` to `end`: tiles of kRows, then a smaller one for what is left.
  template <int kRows, class... Rest>
  void cover(const QuantizedRows& input, int row, int end, const uint8_t* panel, Prefetch& next, Rest&&... rest) const {
    if (end - row >= kRows) {
      if (next.pace <= 64) tiles<kRows, 1>(input, row, end, panel, next, rest...);
      else tiles<kRows, kPanel / 4>(input, row, end, panel, next, rest...);
    }
    if constexpr (kRows > 1) cover<kRows - 1>(input, end - (end - row) % kRows, end, panel, next, rest...);
  }

  // For each sixteen inputs, kLines cache lines of the next panel are fetched.
  template <int kRows, int kLines>
  __attribute__((noinline)) void tiles(const QuantizedRows& input, int row, int end, const uint8_t* panel,
                                       Prefetch& next, int column, const Rows<float>& output, Write write) const {
    constexpr bool kShortSums = isa::kProduct.short_sums;
    const int depth = used_, run = kShortSums ? kBlock : depth;  // Inputs that are summed in registers.
    const size_t stride = input.levels.stride, pace = next.pace;
    const uint8_t* ahead = next.address;
    const int halved = write == Write::kRounded;
    for (; row + kRows <= end; row += kRows) {
      const uint8_t* weights = panel;
      const int8_t* levels = input.levels[row];
      const int32_t* starts = input.starts + row;
      for (int r = 0; r < kRows; ++r)
        for (int line = 0; line < kPanel; line += 16)
          __builtin_prefetch(output[row + r] + ((column + line) >> halved), 1);
      Totals totals[kRows][kVectors] = {};
      for (int first = 0; first < (kShortSums ? depth : 1); first += run, starts += input.capacity) {
        isa::Sums sums[kRows][kVectors];
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r)
          for (int v = 0; v < kVectors; ++v)
            sums[r][v] = isa::Sums(Totals{} + (kShortSums ? starts[r] : -kOffset * input.sums[row + r]));
        auto four_inputs = [&]() __attribute__((always_inline)) {
          isa::Bytes columns[kVectors];
          for (int v = 0; v < kVectors; ++v) columns[v] = load<isa::Bytes>(weights + v * sizeof(isa::Bytes));
#pragma GCC unroll 8
          for (int r = 0; r < kRows; ++r) {
            const isa::Bytes inputs = isa::repeat(load<int32_t>(levels + r * stride));
            for (int v = 0; v < kVectors; ++v) sums[r][v] = isa::dot(sums[r][v], columns[v], inputs);
          }
          weights += 4 * kPanel, levels += 4;
        };
        int left = std::min(run, depth - first);
        do {
          for (int line = 0; line < kLines; ++line) __builtin_prefetch(ahead + 64 * line, 0, 2);
          ahead += pace;
          four_inputs(), four_inputs(), four_inputs(), four_inputs();
        } while (left -= 16);
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r)
          for (int v = 0; v < kVectors; ++v) totals[r][v] += Totals(isa::widen(sums[r][v]));
      }
      finish_tile(totals, input.steps + row, column, output.from(row), write);
    }
    next.address = ahead;
  }

  // One panel of nibbles for a few rows, which is bound by memory: nothing is stored on the way.
  template <int kRows>
  void nibble_tile(const QuantizedRows& input, int rows, int panel, const Rows<float>& output, Write write) const {
    if constexpr (kRows > 1)
      if (rows < kRows) return nibble_tile<kRows - 1>(input, rows, panel, output, write);
    const int half = depth_ / 2;
    const uint8_t *weights = packed_[panel], *ahead = packed_[panel + 1];
    Totals totals[kRows][kVectors];
    for (int r = 0; r < kRows; ++r)
      for (int v = 0; v < kVectors; ++v) totals[r][v] = Totals{} - 8 * input.sums[r];
    // A short sum gets 32 inputs from each of two blocks, and 2 * 15 * sqrt(32) * 181 < 2^15.
    for (int first = 0; first < half; first += kBlock / 2) {
      isa::Sums sums[kRows][kVectors] = {};
      for (int k = first; k < first + kBlock / 2; k += 4, weights += 4 * kPanel, ahead += 4 * kPanel) {
        for (int line = 0; line < 4 * kPanel; line += 64) __builtin_prefetch(ahead + line, 0, 2);
        for (int v = 0; v < kVectors; ++v) {
          const Totals both = load<Totals>(weights + v * sizeof(Totals));
          const isa::Bytes low = isa::Bytes(both & 0x0f0f0f0f), high = isa::Bytes(both >> 4 & 0x0f0f0f0f);
          for (int r = 0; r < kRows; ++r) {
            sums[r][v] = isa::dot(sums[r][v], low, isa::repeat(load<int32_t>(input.levels[r] + k)));
            sums[r][v] = isa::dot(sums[r][v], high, isa::repeat(load<int32_t>(input.levels[r] + half + k)));
          }
        }
      }
      for (int r = 0; r < kRows; ++r)
        for (int v = 0; v < kVectors; ++v) totals[r][v] += Totals(isa::widen(sums[r][v]));
    }
    finish_tile(totals, input.steps, panel * kPanel, output, write);
  }

  template <int kRows>
  __attribute__((always_inline)) void finish_tile(const Totals (&totals)[kRows][kVectors], const float* steps,
                                                  int column, Rows<float> output, Write write) const {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v, column += isa::kLanes) {
      const Scales scales = scales_at(column);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) finish(totals[r][v], steps[r], scales, output[r], column, write);
    }
  }

  int depth_ = 0, used_ = 0;  // Inputs in whole blocks, and how many of them a tile multiplies.
  int panels_ = 0;
  bool nibbles_ = false;
  Rows<uint8_t> packed_;  // A panel in each row.
  std::optional<SparseProduct> by_input_;
  std::vector<float> sizes_;
  float *steps_ = nullptr, *bias_ = nullptr;
};

}  // namespace dragoman
