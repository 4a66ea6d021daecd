// Attention of one query over K/V slots. Encoder, self- and cross-attention all use it.
#pragma once

#include <vector>

#include "floats.h"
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
  const float* bias;  // [length, heads], or null.
};

// One layer's keys and values: [slots, 2, heads, head_width].
class KeyValues {
 public:
  KeyValues(Arena& arena, int slots, int heads, int head_width, bool narrow)
      : heads_(heads), head_units_(head_width / 16), units_(heads * head_units_) {
    if (narrow) narrow_ = {arena, size_t(slots), size_t(2 * units_)};
    else wide_ = {arena, size_t(slots), size_t(2 * units_)};
  }

  // `key_value` is [2, heads, head_width].
  void write(int slot, const float* key_value) const {
    for (int unit = 0; unit < 2 * units_; ++unit) {
      if (narrow_.data) narrow_[slot][unit].set(key_value + 16 * unit);
      else wide_[slot][unit].set(key_value + 16 * unit);
    }
  }

  // `query` (already scaled) and `output` are [heads, head_width].
  void attend(const float* query, Span span, float* output) const {
    if (narrow_.data) head_units_ % 4 ? attend<1>(narrow_, query, span, output) : attend<4>(narrow_, query, span, output);
    else head_units_ % 4 ? attend<1>(wide_, query, span, output) : attend<4>(wide_, query, span, output);
  }

 private:
  template <class Unit>
  void prefetch(const Unit* units) const {
    for (size_t byte = 0; byte < units_ * sizeof(Unit); byte += 64)
      __builtin_prefetch(reinterpret_cast<const char*>(units) + byte);
  }

  // kChunk units of a head are handled at once, in registers.
  template <int kChunk, class Unit>
  void attend(Rows<Unit> cache, const float* query, Span span, float* output) const {
    const int heads = heads_, head_units = head_units_, padded = round_up(span.length, 8);
    thread_local std::vector<float> scratch;
    if (scratch.size() < size_t(heads) * padded) scratch.resize(size_t(heads) * padded);
    Rows<float> scores(scratch.data(), padded);  // [heads, padded]

    for (int j = 0; j < span.length; ++j) {
      const Unit* key = cache[span.slots[j]];
      // Slots are scattered, so the processor cannot guess what comes next.
      if (j + 2 < span.length) prefetch(cache[span.slots[j + 2]]);
      prefetch(key + units_);
      for (int head = 0; head < heads; ++head) {
        Floats low{}, high{};
        for (int first = head * head_units; first < (head + 1) * head_units; first += kChunk) {
          for (int unit = first; unit < first + kChunk; ++unit) {
            low += key[unit].low() * load<Floats>(query + 16 * unit);
            high += key[unit].high() * load<Floats>(query + 16 * unit + 8);
          }
        }
        scores[head][j] = lane_sum(low + high) + (span.bias ? span.bias[j * heads + head] : 0);
      }
    }

    for (int head = 0; head < heads; ++head) {
      float* weights = scores[head];
      std::fill(weights + span.length, weights + padded, kNever);
      const float peak = largest(weights, padded);
      Floats sum{};
      for (int j = 0; j < padded; j += 8) {
        // The floor keeps later products clear of subnormal numbers, which are slow.
        Floats weight = exponential(maximum(load<Floats>(weights + j) - peak, Floats{} - 40.0f));
        store(weights + j, weight);
        sum += weight;
      }
      const float share = 1 / lane_sum(sum);
      for (int first = head * head_units; first < (head + 1) * head_units; first += kChunk) {
        Floats mixed[2 * kChunk] = {};
        for (int j = 0; j < span.length; ++j) {
          const Unit* value = cache[span.slots[j]] + units_ + first;
          for (int unit = 0; unit < kChunk; ++unit) {
            mixed[2 * unit] += value[unit].low() * weights[j];
            mixed[2 * unit + 1] += value[unit].high() * weights[j];
          }
        }
        for (int i = 0; i < 2 * kChunk; ++i) store(output + 16 * first + 8 * i, mixed[i] * share);
      }
    }
  }

  int heads_, head_units_, units_;
  Rows<NarrowUnit> narrow_;
  Rows<WideUnit> wide_;
};

}  // namespace dragoman
