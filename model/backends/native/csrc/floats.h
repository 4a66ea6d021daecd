// Float arithmetic. Sums always run over sixteen lanes in one order, nothing is fused
// (-ffp-contract=off) and exp is our own, so results do not depend on processor or C library.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "isa.h"

namespace dragoman {

using isa::maximum;
using Eight = float __attribute__((vector_size(32)));
using EightIntegers = int32_t __attribute__((vector_size(32)));

constexpr int kFloats = kVectorBytes / 4;  // In a vector: 8 or 16.
constexpr int kSumLanes = 16;
constexpr float kNever = -std::numeric_limits<float>::infinity();

constexpr int ceil_div(int value, int unit) { return (value + unit - 1) / unit; }
constexpr int round_up(int value, int unit) { return ceil_div(value, unit) * unit; }

// Lane i of the result is lane (i ^ kFlip) % kCount + kFirst of `v`.
template <class Result, int kFlip, int kCount, int kFirst, class Vector, size_t... kLane>
inline Result permute(Vector v, std::index_sequence<kLane...>) {
  return Result{v[(kLane ^ kFlip) % kCount + kFirst]...};
}

// Exchanges the lanes that are kDistance apart: 1, 2 or 4.
template <int kDistance, class Vector>
inline Vector swap_lanes(Vector v) {
  constexpr int kCount = sizeof v / 4;
  return permute<Vector, kDistance, kCount, 0>(v, std::make_index_sequence<kCount>());
}

// A vector of eight lanes over and over.
inline Floats spread(Eight v) { return permute<Floats, 0, 8, 0>(v, std::make_index_sequence<kFloats>()); }

// Combines lanes i and i + 8, if there are sixteen.
template <class Result, class Vector, class Combine>
inline Result fold(Vector v, const Combine& combine) {
  constexpr auto eight = std::make_index_sequence<8>();
  if constexpr (kFloats == 8) return v;
  else return combine(permute<Result, 0, 8, 0>(v, eight), permute<Result, 0, 8, 8>(v, eight));
}

// Combines `term(i)`, a vector of the elements from i on, for `count` elements: a multiple of
// sixteen. Lane i of the result has the elements i, i + 8 and so on.
template <class Term, class Combine>
inline Eight reduce(int count, float start, const Term& term, const Combine& combine) {
  Floats first = Floats{} + start, second = first;
  for (int i = 0; i < count; i += kSumLanes) {
    first = combine(first, term(i));
    if constexpr (kFloats == 8) second = combine(second, term(i + 8));
  }
  return fold<Eight>(kFloats == 8 ? combine(first, second) : first, combine);
}

constexpr auto kAdd = [](auto a, auto b) { return a + b; };
constexpr auto kMaximum = [](auto a, auto b) { return maximum(a, b); };

template <class Term>
inline Eight sum_by_lane(int count, const Term& term) {
  return reduce(count, 0, term, kAdd);
}

template <class Term>
inline Eight max_by_lane(int count, const Term& term) {
  return reduce(count, kNever, term, kMaximum);
}

inline float lane_sum(Eight v) {
  v += swap_lanes<4>(v);
  v += swap_lanes<2>(v);
  return v[0] + v[1];
}

inline float lane_max(Eight v) {
  v = maximum(v, swap_lanes<4>(v));
  v = maximum(v, swap_lanes<2>(v));
  return std::max(v[0], v[1]);
}

// The largest of `count` values, a multiple of sixteen.
inline float largest(const float* values, int count) {
  return lane_max(max_by_lane(count, [&](int i) { return load<Floats>(values + i); }));
}

inline Floats absolute(Floats v) { return Floats(Words(v) & 0x7fffffffu); }
inline Floats as_floats(Integers v) { return __builtin_convertvector(v, Floats); }

// Adding this leaves a small float's nearest integer in the low bits of the sum.
constexpr float kRounder = 12582912.0f;  // 1.5 * 2^23
inline Integers rounded(Floats v) { return Integers(Words(v + kRounder) - Words(Floats{} + kRounder)); }

// e^x to about one part in a million, for x up to 80. Below `lowest` it is e^lowest.
inline Floats exponential(Floats x, float lowest = -80) {
  x = maximum(x, Floats{} + lowest);
  Floats shifted = x * 1.44269504f + kRounder;
  Floats r = x - (shifted - kRounder) * 0.693147181f;  // e^x = 2^n e^r, |r| <= ln(2) / 2
  Floats series = ((((r * 0.00833333f + 0.0418945f) * r + 0.166667f) * r + 0.499991f) * r + 1.0f) * r + 1.0f;
  return Floats(Words(series) + (Words(shifted) << 23));
}

// The same within 4%, and right on average, at a quarter of the cost: a float's bits are nearly its logarithm.
inline Floats rough_exponential(Floats x) {
  const Floats bits = maximum(x, Floats{} - 80.0f) * (0x1p23f * 1.44269504f) + 0x1p23f * (127 - 0.0573f);
  return Floats(__builtin_convertvector(bits, Integers));
}

// ln(x) for a positive, normal x.
inline float logarithm(float x) {
  int exponent;
  double mantissa = std::frexp(x, &exponent), ratio = (mantissa - 1) / (mantissa + 1), series = 0;
  for (int n = 17; n > 0; n -= 2) series = series * ratio * ratio + 1.0 / n;
  return float(2 * ratio * series + exponent * 0.6931471805599453);
}

}  // namespace dragoman
