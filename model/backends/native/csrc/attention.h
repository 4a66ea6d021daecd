// Attention of one query over K/V slots. Encoder, self- and cross-attention all use it.
//
// Heads lie across the eight lanes of a vector, as [groups, depth, 8], so that scores, softmax and
// mixing need no sums across lanes. Where the heads are no multiple of eight, each is cut into 2, 4
// or 8 parts in neighbouring lanes. weights.py arranges the projections to match.
#pragma once

#include "floats.h"
#include "interface.h"
#include "memory.h"

namespace dragoman {

// The two formats of the cache. A unit holds four vectors, each to be multiplied by a scale that
// its group stores in one more unit.
struct WideUnit {
  float values[32];
  static Floats scale_for(Floats) { return Floats{} + 1.0f; }
  void set(const float* from, Floats) { std::copy_n(from, 32, values); }
  Floats operator[](int vector) const { return load<Floats>(values + 8 * vector); }
};

// int8, a byte of each word for each vector. A shift and a conversion read one. The lower bytes
// come along as a fraction of a level, which `set` has allowed for.
struct NarrowUnit {
  using Integers = int32_t __attribute__((vector_size(32)));
  uint32_t words[8];

  static Floats scale_for(Floats peak) { return maximum(peak, Floats{} + 1e-9f) * (0x1p-24f / 126); }

  void set(const float* from, Floats inverse_scale) {
    Words packed{};
    for (int byte = 0; byte < 4; ++byte) {
      const Floats wanted = load<Floats>(from + 8 * byte) * inverse_scale - unpack(packed, byte);
      packed += Words(wanted * 0x1p-24f + kRounder) << 8 * byte;
    }
    store(words, packed);
  }

  Floats operator[](int vector) const { return unpack(load<Words>(words), vector); }
  static Floats unpack(Words packed, int byte) { return __builtin_convertvector(Integers(packed << (24 - 8 * byte)), Floats); }
};

// The keys that one query sees.
struct Span {
  const int32_t* slots;
  int length;
  const float* bias;  // [length, groups, 8], or null.
  float* tally = nullptr;  // [length], if given: each key's weights in all lanes are added to it.
};

// One layer's keys and values: [slots, groups, 2, 1 + depth / 4] units.
class KeyValues {
 public:
  KeyValues(Arena& arena, int slots, const DragomanSpec& spec, bool narrow)
      : groups_(spec.head_groups), parts_(spec.head_parts), units_(spec.head_depth / 4) {
    if (narrow) narrow_ = {arena, size_t(slots), size_t(groups_ * 2 * (1 + units_))};
    else wide_ = {arena, size_t(slots), size_t(groups_ * 2 * (1 + units_))};
  }

  // `key_value` is [2, groups, depth, 8].
  void write(int slot, const float* key_value) const {
    for (int side = 0; side < 2; ++side) {
      for (int group = 0; group < groups_; ++group, key_value += 32 * units_) {
        const int first = (2 * group + side) * (1 + units_);
        narrow_.data ? write(narrow_[slot] + first, key_value) : write(wide_[slot] + first, key_value);
      }
    }
  }

  // `query` is already scaled.
  void attend(const float* query, Span span, float* output) const {
    for (int group = 0; group < groups_; ++group, query += 32 * units_, output += 32 * units_)
      narrow_.data ? attend(narrow_, group, query, span, output) : attend(wide_, group, query, span, output);
  }

 private:
  static constexpr int kAhead = 4;  // Keys.

  template <class Unit>
  void write(Unit* units, const float* values) const {
    Floats peak{};
    for (int i = 0; i < 32 * units_; i += 8) peak = maximum(peak, absolute(load<Floats>(values + i)));
    const Floats scale = Unit::scale_for(peak), inverse = 1.0f / scale;
    store(units, scale);
    for (int unit = 0, count = units_; unit < count; ++unit) units[1 + unit].set(values + 32 * unit, inverse);
  }

  Floats join_parts(Floats sums) const {
    if (parts_ > 1) sums += swap_neighbours(sums);
    if (parts_ > 2) sums += swap_pairs(sums);
    return parts_ > 4 ? sums + swap_halves(sums) : sums;
  }

  template <class Unit>
  void attend(Rows<Unit> cache, int group, const float* query, Span span, float* output) const {
    const int units = units_, values = 1 + units;
    cache.data += group * 2 * values;
    float* weights = scratch<float>(8 * span.length);  // [length, 8]

    Floats peak = Floats{} + kNever;
    for (int j = 0; j < span.length; ++j) {
      // Slots are scattered, so the processor cannot guess what comes next.
      const Unit *key = cache[span.slots[j]], *later = cache[span.slots[std::min(j + kAhead, span.length - 1)]];
      Floats sums[4] = {};
      for (int unit = 0; unit < units; ++unit) {
        __builtin_prefetch(later + 2 * unit);
        for (int i = 0; i < 4; ++i) sums[i] += key[1 + unit][i] * load<Floats>(query + 32 * unit + 8 * i);
      }
      __builtin_prefetch(later + 2 * units);
      Floats score = join_parts(((sums[0] + sums[1]) + (sums[2] + sums[3])) * load<Floats>(key));
      if (span.bias) score += load<Floats>(span.bias + (j * groups_ + group) * 8);
      store(weights + 8 * j, score);
      peak = maximum(peak, score);
    }

    Floats total{};
    for (int j = 0; j < span.length; ++j) {
      // The floor keeps later products clear of subnormal numbers, which are slow.
      const Floats weight = exponential(maximum(load<Floats>(weights + 8 * j) - peak, Floats{} - 30.0f));
      store(weights + 8 * j, weight * load<Floats>(cache[span.slots[j]] + values));
      total += weight;
    }

    const Floats share = 1.0f / total;
    for (int j = 0; span.tally && j < span.length; ++j)
      span.tally[j] += lane_sum(load<Floats>(weights + 8 * j) / load<Floats>(cache[span.slots[j]] + values) * share);
    for (int unit = 0; unit < units; unit += 2) {  // Depth is a multiple of eight.
      Floats mixed[8] = {};
      for (int j = 0; j < span.length; ++j) {
        const Unit* value = cache[span.slots[j]] + values + 1 + unit;
        for (int i = 0; i < 8; ++i) mixed[i] += value[i / 4][i % 4] * load<Floats>(weights + 8 * j);
      }
      for (int i = 0; i < 8; ++i) store(output + 32 * unit + 8 * i, mixed[i] * share);
    }
  }

  int groups_, parts_, units_;
  Rows<NarrowUnit> narrow_;
  Rows<WideUnit> wide_;
};

}  // namespace dragoman
