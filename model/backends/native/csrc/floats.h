// Float arithmetic. Reductions always run over eight lanes in one order, nothing is fused
// (-ffp-contract=off) and exp is our own, so results do not depend on processor or C library.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "isa.h"

namespace dragoman {

using Floats = float __attribute__((vector_size(32)));
using Words = uint32_t __attribute__((vector_size(32)));

constexpr float kNever = -std::numeric_limits<float>::infinity();

constexpr int ceil_div(int value, int unit) { return (value + unit - 1) / unit; }
constexpr int round_up(int value, int unit) { return ceil_div(value, unit) * unit; }

inline Floats maximum(Floats a, Floats b) {
#if defined(__AVX2__)
  return a > b ? a : b;
#else  // Compilers compare a vector wider than the registers one element at a time.
  using Half = float __attribute__((vector_size(16)));
  struct Halves {
    Half low, high;
  };
  Halves x = load<Halves>(&a), y = load<Halves>(&b);
  Halves larger{x.low > y.low ? x.low : y.low, x.high > y.high ? x.high : y.high};
  return load<Floats>(&larger);
#endif
}

inline Floats absolute(Floats v) { return Floats(Words(v) & 0x7fffffffu); }
inline Floats swap_neighbours(Floats v) { return Floats{v[1], v[0], v[3], v[2], v[5], v[4], v[7], v[6]}; }
inline Floats swap_pairs(Floats v) { return Floats{v[2], v[3], v[0], v[1], v[6], v[7], v[4], v[5]}; }
inline Floats swap_halves(Floats v) { return Floats{v[4], v[5], v[6], v[7], v[0], v[1], v[2], v[3]}; }

inline float lane_sum(Floats v) {
  v += swap_halves(v);
  v += swap_pairs(v);
  return v[0] + v[1];
}

inline float lane_max(Floats v) {
  v = maximum(v, swap_halves(v));
  v = maximum(v, swap_pairs(v));
  return std::max(v[0], v[1]);
}

// The largest of `count` values, a multiple of eight.
inline float largest(const float* values, int count) {
  Floats best = load<Floats>(values);
  for (int i = 8; i < count; i += 8) best = maximum(best, load<Floats>(values + i));
  return lane_max(best);
}

// Adding this leaves a small float's nearest integer in the low bits of the sum.
constexpr float kRounder = 12582912.0f;  // 1.5 * 2^23

// e^x to about one part in a million, with x clamped to [-80, 80].
inline Floats exponential(Floats x) {
  x = -maximum(-maximum(x, Floats{} - 80.0f), Floats{} - 80.0f);
  Floats shifted = x * 1.44269504f + kRounder;
  Floats r = x - (shifted - kRounder) * 0.693147181f;  // e^x = 2^n e^r, |r| <= ln(2) / 2
  Floats series = ((((r * 0.00833333f + 0.0418945f) * r + 0.166667f) * r + 0.499991f) * r + 1.0f) * r + 1.0f;
  return Floats(Words(series) + (Words(shifted) << 23));
}

// ln(x) for a positive, normal x.
inline float logarithm(float x) {
  int exponent;
  double mantissa = std::frexp(x, &exponent), ratio = (mantissa - 1) / (mantissa + 1), series = 0;
  for (int n = 17; n > 0; n -= 2) series = series * ratio * ratio + 1.0 / n;
  return float(2 * ratio * series + exponent * 0.6931471805599453);
}

}  // namespace dragoman
