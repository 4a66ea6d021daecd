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

// Sixteen stored numbers, in the two formats of the cache.
struct WideUnit {
  float values[16];
  void set(const float* from) { std::copy_n(from, 16, values); }
  Floats low() const { return load<Floats>(values); }
  Floats high() const { return load<Floats>(values + 8); }
};

// bfloat16. Numbers i and i + 8 share a word, so that one shift or mask unpacks eight of them.
struct NarrowUnit {
  uint32_t words[8];
  void set(const float* from) {
    store(words, (load<Words>(from) + 0x8000u) >> 16 | ((load<Words>(from + 8) + 0x8000u) & 0xffff0000u));
  }
  Floats low() const { return Floats(load<Words>(words) << 16); }
  Floats high() const { return Floats(load<Words>(words) & 0xffff0000u); }
};

// The keys that one query sees.
struct Span {
  const int32_t* slots;
  int length;
  const float* bias;  // [length, groups, 8], or null.
};

// One layer's keys and values: [slots, 2, groups, depth, 8].
class KeyValues {
 public:
  KeyValues(Arena& arena, int slots, const DragomanSpec& spec)
      : groups_(spec.head_groups), parts_(spec.head_parts), group_units_(spec.head_depth / 2), units_(groups_ * group_units_) {
    // A spare cache line in each slot keeps a sentence's slots out of each other's cache sets.
    if (spec.narrow_cache) narrow_ = {arena, size_t(slots), size_t(2 * units_ + 2)};
    else wide_ = {arena, size_t(slots), size_t(2 * units_ + 1)};
  }

  void write(int slot, const float* key_value) const {
    narrow_.data ? write(narrow_[slot], key_value) : write(wide_[slot], key_value);
  }

  // `query` is already scaled.
  void attend(const float* query, Span span, float* output) const {
    for (int group = 0; group < groups_; ++group)
      narrow_.data ? attend(narrow_, group, query, span, output) : attend(wide_, group, query, span, output);
  }

 private:
  static constexpr int kChunk = 4;  // Units handled at once, in registers; depth is a multiple of 8.

  template <class Unit>
  void write(Unit* units, const float* key_value) const {
    for (int unit = 0, count = 2 * units_; unit < count; ++unit) units[unit].set(key_value + 16 * unit);
  }

  template <class Unit>
  static void prefetch(const Unit* chunk) {
    for (size_t byte = 0; byte < kChunk * sizeof(Unit); byte += 64) __builtin_prefetch(reinterpret_cast<const char*>(chunk) + byte);
  }

  Floats join_parts(Floats sums) const {
    if (parts_ > 1) sums += swap_neighbours(sums);
    if (parts_ > 2) sums += swap_pairs(sums);
    return parts_ > 4 ? sums + swap_halves(sums) : sums;
  }

  template <class Unit>
  void attend(Rows<Unit> cache, int group, const float* query, Span span, float* output) const {
    const int first = group * group_units_, end = first + group_units_, values = units_;
    float* weights = scratch<float>(8 * span.length);  // [length, 8]

    Floats peak = Floats{} + kNever;
    for (int j = 0; j < span.length; ++j) {
      // Slots are scattered, so the processor cannot guess what comes next.
      const Unit *key = cache[span.slots[j]], *later = cache[span.slots[std::min(j + 2, span.length - 1)]];
      Floats sums[kChunk] = {};
      for (int unit = first; unit < end; unit += kChunk) {
        prefetch(later + unit), prefetch(later + values + unit);
        for (int i = 0; i < kChunk; ++i) {
          const float* asked = query + 16 * (unit + i);
          sums[i] += key[unit + i].low() * load<Floats>(asked) + key[unit + i].high() * load<Floats>(asked + 8);
        }
      }
      Floats score = join_parts((sums[0] + sums[1]) + (sums[2] + sums[3]));
      if (span.bias) score += load<Floats>(span.bias + (j * groups_ + group) * 8);
      store(weights + 8 * j, score);
      peak = maximum(peak, score);
    }

    Floats total{};
    for (int j = 0; j < span.length; ++j) {
      // The floor keeps later products clear of subnormal numbers, which are slow.
      const Floats weight = exponential(maximum(load<Floats>(weights + 8 * j) - peak, Floats{} - 40.0f));
      store(weights + 8 * j, weight);
      total += weight;
    }

    const Floats share = 1.0f / total;
    for (int unit = first; unit < end; unit += kChunk) {
      Floats mixed[2 * kChunk] = {};
      for (int j = 0; j < span.length; ++j) {
        const Unit* value = cache[span.slots[j]] + values + unit;
        const Floats weight = load<Floats>(weights + 8 * j);
        for (int i = 0; i < kChunk; ++i) mixed[2 * i] += value[i].low() * weight, mixed[2 * i + 1] += value[i].high() * weight;
      }
      for (int i = 0; i < 2 * kChunk; ++i) store(output + 16 * unit + 8 * i, mixed[i] * share);
    }
  }

  int groups_, parts_, group_units_, units_;
  Rows<NarrowUnit> narrow_;
  Rows<WideUnit> wide_;
};

}  // namespace dragoman
