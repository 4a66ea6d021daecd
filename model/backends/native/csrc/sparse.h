// A matrix product that skips zero inputs. After a ReLU most are: 95% in t5-small.
//
// Its integer totals equal the dense product's exactly, so the choice between them changes nothing.
#pragma once

#include <utility>

#include "quantize.h"

namespace dragoman {

class SparseProduct {
 public:
  SparseProduct(Arena& arena, int outputs, int depth) : levels_(arena, depth, round_up(outputs, 64)), depth_(depth) {}

  // Columns are stored in the order that makes them come out straight from `interleave`.
  void set(int column, const int8_t* levels) const {
    const int within = column % kVector, vector = within / isa::kLanes, lane = within % isa::kLanes;
    const int place = column - within + lane / 4 * 16 + vector * 4 + lane % 4;
    for (int k = 0; k < depth_; ++k) levels_[k][place] = levels[k];
  }

  // Judged on one row of a batch.
  bool pays(const int8_t* inputs) const { return count_nonzero(inputs) * isa::kProduct.sparse_one_in < depth_; }

  // `inputs` are from 0 to 127. The totals are valid until this thread's next call.
  const int32_t* multiply(const int8_t* inputs) const {
    const size_t outputs = levels_.stride;
    int32_t* totals = scratch<int32_t>(outputs + depth_ + kAhead + 4);
    int32_t* used = totals + outputs;
    const int count = find_nonzero(inputs, used);
    std::fill_n(used + count, kAhead + 4, 0);
    for (int i = 0; i < kAhead; ++i)
      for (size_t column = 0; column < outputs; column += 64) __builtin_prefetch(levels_[used[i]] + column);
    std::fill_n(totals, outputs, 0);

    for (int first = 0; first < count; first += 4) {
      const int8_t *rows[4], *next[4];
      int8_t four[4];
      for (int i = 0; i < 4; ++i) {
        rows[i] = levels_[used[first + i]], next[i] = levels_[used[first + i + kAhead]];
        four[i] = first + i < count ? inputs[used[first + i]] : 0;
      }
      const isa::Bytes shared = isa::repeat(load<int32_t>(four));
      for (size_t column = 0; column < outputs; column += kVector) {
        for (int i = 0; i < 4; ++i) __builtin_prefetch(next[i] + column);
        Vector weights[4];
        for (int i = 0; i < 4; ++i) weights[i] = load<Vector>(rows[i] + column);
        interleave(weights);
        for (int i = 0; i < 4; ++i) {
          // Here the inputs are the unsigned side, so the weights need no offset.
          const isa::Sums sums = isa::dot(isa::Sums{}, shared, isa::Bytes(weights[i]));
          int32_t* target = totals + column + i * isa::kLanes;
          store(target, load<Totals>(target) + Totals(isa::widen(sums)));
        }
      }
    }
    return totals;
  }

 private:
  static constexpr int kVector = 4 * isa::kLanes, kAhead = 16;
  using Vector = uint8_t __attribute__((vector_size(kVector)));
  using Totals = int32_t __attribute__((vector_size(kVector)));

  int count_nonzero(const int8_t* inputs) const {
    int count = 0;
    for (int i = 0; i < depth_; ++i) count += inputs[i] != 0;
    return count;
  }

  int find_nonzero(const int8_t* inputs, int32_t* used) const {
    int count = 0;
    for (int first = 0; first < depth_; first += 64) {
      uint64_t bits = 0;
      for (int i = 0; i < 64; i += 8) {  // The sum sets a nonzero byte's top bit; the product gathers them.
        const uint64_t tops = (load<uint64_t>(inputs + first + i) + 0x7f7f7f7f7f7f7f7f) & 0x8080808080808080;
        bits |= (tops * 0x0002040810204081 >> 56) << i;
      }
      for (; bits; bits &= bits - 1) used[count++] = first + __builtin_ctzll(bits);
    }
    return count;
  }

  // Takes units of kUnit bytes from a and b in turn, out of one half of each 16 bytes: one instruction.
  template <int kUnit, int kHalf, size_t... kBytes>
  static Vector zip(Vector a, Vector b, std::index_sequence<kBytes...>) {
    constexpr auto source = [](size_t i) {
      return uint8_t(i / kUnit % 2 * kVector + i / 16 * 16 + kHalf * 8 + i % 16 / (2 * kUnit) * kUnit + i % kUnit);
    };
#if defined(__clang__)
    return __builtin_shufflevector(a, b, source(kBytes)...);
#else
    return __builtin_shuffle(a, b, Vector{source(kBytes)...});
#endif
  }

  // From four rows of weights to four vectors in which each column has its four weights together.
  static void interleave(Vector (&v)[4]) {
    constexpr auto all = std::make_index_sequence<kVector>();
    const Vector a = zip<1, 0>(v[0], v[1], all), b = zip<1, 0>(v[2], v[3], all);
    const Vector c = zip<1, 1>(v[0], v[1], all), d = zip<1, 1>(v[2], v[3], all);
    v[0] = zip<2, 0>(a, b, all), v[1] = zip<2, 1>(a, b, all), v[2] = zip<2, 0>(c, d, all), v[3] = zip<2, 1>(c, d, all);
  }

  Rows<int8_t> levels_;  // [depth, outputs]
  int depth_;
};

}  // namespace dragoman
