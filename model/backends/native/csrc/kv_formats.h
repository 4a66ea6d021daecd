// The two ways to store a key or a value, each with attention's arithmetic on it.
//
// Heads lie across eight lanes: a key or a value is [depth, 8], `count` numbers in all, a multiple
// of 64. Its scales, and a query's scores and weights for it, are one `Eight`.
#pragma once

#include "floats.h"

namespace dragoman {

// int8, with exact integer sums. Word n of a row holds number n of each of its quarters, so that a
// 16-bit lane is one number in its high byte and, shifted, another. The low byte comes along as a
// fraction of a level, which `write` has allowed for.
struct NarrowFormat {
  static constexpr int kNumberBytes = 1;

  static Eight write(const float* values, int count, char* row) {
    const Eight peak = max_by_lane(count, [&](int i) { return absolute(load<Floats>(values + i)); });
    const Eight step = maximum(peak, Eight{} + 1e-9f) / 126;
    const Floats inverse = spread(1.0f / step);
    for (int i = 0, quarter = count / 4; i < quarter; i += kFloats) {
      auto two_bytes = [&](const float* low_values) {
        const Integers low = rounded(load<Floats>(low_values) * inverse) & 255;
        const Integers high = rounded(load<Floats>(low_values + quarter) * inverse - as_floats(low) * 0x1p-8f);
        return Words(low | (high & 255) << 8);
      };
      store(row + 4 * i, two_bytes(values + i) | two_bytes(values + 2 * quarter + i) << 16);
    }
    return step * 0x1p-8f;
  }

  // To 16 bits, in the order of a row's bytes. Each lane's sizes sum to less than 2^15, so no score
  // overflows. Returns the scale.
  static Eight prepare_query(const float* query, int count, char* prepared) {
    const Eight size = sum_by_lane(count, [&](int i) { return absolute(load<Floats>(query + i)); });
    const Eight step = maximum(size, Eight{} + 1e-9f) / 32000;
    const Floats inverse = spread(1.0f / step);
    auto level = [&](int i) { return Words(rounded(load<Floats>(query + i) * inverse)); };
    for (int i = 0, quarter = count / 4; i < quarter; i += kFloats)
      for (int first = i; first < 2 * quarter; first += quarter, prepared += kVectorBytes)
        store(prepared, (level(first) & 0xffff) | level(first + 2 * quarter) << 16);
    return step;
  }

  template <int kQueries>
  static void score(const char* key, int count, char* const* queries, Eight (&scores)[kQueries]) {
    Integers sums[kQueries] = {};
    for (int i = 0; i < count; i += kVectorBytes) {
      const Shorts high = load<Shorts>(key + i), low = low_bytes(high);
      for (int q = 0; q < kQueries; ++q)
        sums[q] += isa::multiply_pairs(low, load<Shorts>(queries[q] + 2 * i)) +
                   isa::multiply_pairs(high, load<Shorts>(queries[q] + 2 * i + kVectorBytes));
    }
    for (int q = 0; q < kQueries; ++q) scores[q] = __builtin_convertvector(fold<EightIntegers>(sums[q], kAdd), Eight);
  }

  // In place, to 16-bit fractions that sum to less than one, so no mix overflows. Returns the scale.
  static Eight prepare_weights(float* weights, int count) {
    const Eight total = sum_by_lane(count, [&](int i) { return load<Floats>(weights + i); });
    const Eight step = total / 30000;
    const Floats inverse = spread(1.0f / step);
    for (int i = 0; i < count; i += kFloats) {
      const Words level = Words(rounded(load<Floats>(weights + i) * inverse));
      store(weights + i, level | level << 16);
    }
    return step * 0x1p15f;
  }

  // Adds the values from `first` to `end`, times each query's weights [keys, 8], to its sums.
  template <int kQueries>
  static void mix(const char* const* values, int first, int end, int count, float* const* weights, char* const* sums) {
    constexpr int kVectors = kQueries > 2 ? 1 : 64 / kVectorBytes;  // As many as the registers hold sums for.
    for (int i = 0; i < count; i += kVectors * kVectorBytes) {
      Shorts mixed[kQueries][2 * kVectors] = {};
      for (int j = first; j < end; ++j) {
        for (int v = 0; v < kVectors; ++v) {
          const Shorts high = load<Shorts>(values[j] + i + v * kVectorBytes), low = low_bytes(high);
          for (int q = 0; q < kQueries; ++q) {
            const Shorts weight = Shorts(spread(load<Eight>(weights[q] + 8 * j)));
            mixed[q][2 * v] += isa::multiply_fractions(low, weight);
            mixed[q][2 * v + 1] += isa::multiply_fractions(high, weight);
          }
        }
      }
      for (int q = 0; q < kQueries; ++q) {
        char* own = sums[q] + 2 * i;
        for (int v = 0; v < 2 * kVectors; ++v, own += kVectorBytes) store(own, load<Shorts>(own) + mixed[q][v]);
      }
    }
  }

  static void read_sums(const char* sums, int count, Floats scale, float* output) {
    for (int i = 0, quarter = count / 4; i < quarter; i += kFloats) {
      for (int first = i; first < 2 * quarter; first += quarter, sums += kVectorBytes) {
        const Words both = load<Words>(sums);
        store(output + first, as_floats(Integers(both << 16) >> 16) * scale);
        store(output + first + 2 * quarter, as_floats(Integers(both) >> 16) * scale);
      }
    }
  }

  static constexpr int kSumBytes = 2;  // Of a number in a prepared query, and in the sums.

 private:
  static Shorts low_bytes(Shorts v) { return Shorts(UnsignedShorts(v) << 8); }
};

// float32, unrounded.
struct WideFormat {
  static constexpr int kNumberBytes = 4, kSumBytes = 4;

  static Eight write(const float* values, int count, char* row) {
    std::memcpy(row, values, 4 * count);
    return Eight{} + 1.0f;
  }

  static Eight prepare_query(const float* query, int count, char* prepared) { return write(query, count, prepared); }

  template <int kQueries>
  static void score(const char* key, int count, char* const* queries, Eight (&scores)[kQueries]) {
    for (int q = 0; q < kQueries; ++q)
      scores[q] =
          sum_by_lane(count, [&](int i) { return load<Floats>(key + 4 * i) * load<Floats>(queries[q] + 4 * i); });
  }

  static Eight prepare_weights(float*, int) { return Eight{} + 1.0f; }

  template <int kQueries>
  static void mix(const char* const* values, int first, int end, int count, float* const* weights, char* const* sums) {
    for (int j = first; j < end; ++j) {
      for (int q = 0; q < kQueries; ++q) {
        const Floats weight = spread(load<Eight>(weights[q] + 8 * j));
        for (int i = 0; i < 4 * count; i += kVectorBytes)
          store(sums[q] + i, load<Floats>(sums[q] + i) + load<Floats>(values[j] + i) * weight);
      }
    }
  }

  static void read_sums(const char* sums, int count, Floats scale, float* output) {
    for (int i = 0; i < count; i += kFloats) store(output + i, load<Floats>(sums + 4 * i) * scale);
  }
};

}  // namespace dragoman
