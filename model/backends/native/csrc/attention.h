// Attention of a few queries over K/V slots. Encoder, self- and cross-attention all use it.
//
// Heads lie across eight lanes, as [groups, depth, 8], so that scores, softmax and mixing need no
// sums across lanes. Where the heads are no multiple of eight, each is cut into 2, 4 or 8 parts in
// neighbouring lanes. weights.py arranges the projections to match.
#pragma once

#include "interface.h"
#include "kv_formats.h"
#include "memory.h"

namespace dragoman {

// The keys that one query sees.
struct Span {
  const int32_t* slots;
  int length;
  const float* bias;       // [length, groups, 8], or null.
  float* tally = nullptr;  // [length], if given: each key's weights in the aligning lanes are added to it.
};

struct Query {
  const float* values;  // [groups, depth, 8], already scaled.
  Span span;
  float* output;
};

// One layer's keys and values. In each slot, each group has its two scales, its key and its value.
class KeyValues {
 public:
  static constexpr int kMostQueries = 4;

  KeyValues(Arena& arena, int slots, const DragomanSpec& spec)
      : groups_(spec.head_groups),
        parts_(spec.head_parts),
        count_(8 * spec.head_depth),
        is_narrow_(spec.narrow_cache),
        has_alignment_head_(spec.has_alignment_head),
        row_bytes_(count_ * (is_narrow_ ? NarrowFormat::kNumberBytes : WideFormat::kNumberBytes)),
        group_bytes_(kScaleBytes + 2 * row_bytes_),
        slots_(arena, slots, groups_ * group_bytes_) {}

  char* room_of(int slot) const { return slots_[slot]; }

  // `key_value` is [2, groups, depth, 8].
  void write(int slot, const float* key_value) const {
    for (int side = 0; side < 2; ++side) {
      for (int group = 0; group < groups_; ++group, key_value += count_) {
        char *own = slots_[slot] + group * group_bytes_, *row = own + kScaleBytes + side * row_bytes_;
        const Eight scale =
            is_narrow_ ? NarrowFormat::write(key_value, count_, row) : WideFormat::write(key_value, count_, row);
        store(own + side * sizeof scale, scale);
      }
    }
  }

  // The slots with which all the queries' spans begin are loaded once. That changes no result.
  template <int kQueries = kMostQueries>
  void attend(const Query* queries, int count) const {
    if constexpr (kQueries > 1)
      if (count < kQueries) return attend<kQueries - 1>(queries, count);
    for (int group = 0; group < groups_; ++group)
      is_narrow_ ? attend_group<NarrowFormat, kQueries>(queries, group)
                 : attend_group<WideFormat, kQueries>(queries, group);
  }

 private:
  static constexpr int kScaleBytes = 2 * sizeof(Eight), kAhead = 4;  // Keys.

  // Each query's working arrays.
  struct Work {
    char* numbers[kMostQueries];        // Its prepared values, and later its sums.
    float* weights[kMostQueries];       // [keys, 8]: scores, and later weights.
    const char** values[kMostQueries];  // [keys]
    Eight scales[kMostQueries];
  };

  template <class Format, int kQueries>
  void attend_group(const Query* queries, int group) const {
    int longest = 0, shared = queries[0].span.length;
    for (int q = 0; q < kQueries; ++q) {
      const Span &own = queries[q].span, &first = queries[0].span;
      longest = std::max(longest, own.length), shared = std::min(shared, own.length);
      if (own.slots != first.slots)
        shared = int(std::mismatch(own.slots, own.slots + shared, first.slots).first - own.slots);
    }
    const int keys = round_up(longest, 2), number_bytes = count_ * Format::kSumBytes;
    char* numbers = scratch<char>(kQueries * number_bytes);
    float* weights = scratch<float>(kQueries * 8 * keys);
    const char** values = scratch<const char*>(kQueries * keys);
    for (int j = 0; j < std::min(kAhead, shared); ++j) prefetch(queries[0].span.slots[j], group);
    Work work;
    for (int q = 0; q < kQueries; ++q) {
      work.numbers[q] = numbers + q * number_bytes, work.weights[q] = weights + q * 8 * keys,
      work.values[q] = values + q * keys;
      work.scales[q] = Format::prepare_query(queries[q].values + group * count_, count_, work.numbers[q]);
    }

    score<Format, kQueries>(queries, work, 0, group, 0, shared);
    for (int q = 0; q < kQueries; ++q) {
      score<Format, 1>(queries, work, q, group, shared, queries[q].span.length);
      const Eight share = softmax(queries[q].span, group, work.weights[q], work.values[q]);
      work.scales[q] = share * Format::prepare_weights(work.weights[q], 8 * round_up(queries[q].span.length, 2));
    }

    std::memset(numbers, 0, kQueries * number_bytes);
    Format::template mix<kQueries>(values, 0, shared, count_, work.weights, work.numbers);
    for (int q = 0; q < kQueries; ++q) {
      const int length = queries[q].span.length;
      if (shared < length)
        Format::template mix<1>(work.values[q], shared, length, count_, work.weights + q, work.numbers + q);
      Format::read_sums(work.numbers[q], count_, spread(work.scales[q]), queries[q].output + group * count_);
    }
  }

  // Scores the keys from `first` to `end` for kQueries queries, from the one at `lead` on.
  template <class Format, int kQueries>
  void score(const Query* queries, Work& work, int lead, int group, int first, int end) const {
    const int32_t* slots = queries[lead].span.slots;
    for (int j = first; j < end; ++j) {
      if (j + kAhead < queries[lead].span.length) prefetch(slots[j + kAhead], group);
      const char* own = slots_[slots[j]] + group * group_bytes_;
      Eight scores[kQueries];
      Format::score(own + kScaleBytes, count_, work.numbers + lead, scores);
      for (int q = lead; q < lead + kQueries; ++q) {
        Eight result = join_parts(scores[q - lead] * load<Eight>(own) * work.scales[q]);
        if (const float* bias = queries[q].span.bias) result += load<Eight>(bias + (j * groups_ + group) * 8);
        store(work.weights[q] + 8 * j, result);
        work.values[q][j] = own + kScaleBytes + row_bytes_;
      }
    }
  }

  // Slots are scattered, so the processor cannot guess what comes next.
  void prefetch(int slot, int group) const {
    const char* own = slots_[slot] + group * group_bytes_;
    for (int line = 0; line < group_bytes_; line += 64) __builtin_prefetch(own + line);
  }

  Eight join_parts(Eight sums) const {
    if (parts_ > 1) sums += swap_lanes<1>(sums);
    if (parts_ > 2) sums += swap_lanes<2>(sums);
    return parts_ > 4 ? sums + swap_lanes<4>(sums) : sums;
  }

  float aligning_part(Eight weights, int group) const {
    if (!has_alignment_head_) return lane_sum(weights);
    return group == 0 ? weights[0] : 0;
  }

  // In place, from scores to weights times their values' scales. Returns one over the weights' sum.
  Eight softmax(const Span& span, int group, float* weights, const char* const* values) const {
    const int count = 8 * round_up(span.length, 2);
    std::fill(weights + 8 * span.length, weights + count, kNever);
    const Floats peak = spread(max_by_lane(count, [&](int i) { return load<Floats>(weights + i); }));
    const Eight share = 1.0f / sum_by_lane(count, [&](int i) {
                          // The floor keeps later products clear of subnormal numbers, which are slow.
                          const Floats weight = exponential(load<Floats>(weights + i) - peak, -30);
                          store(weights + i, weight);
                          return weight;
                        });
    for (int j = 0; j < span.length; ++j) {
      const Eight weight = load<Eight>(weights + 8 * j);
      if (span.tally) span.tally[j] += aligning_part(weight * share, group);
      store(weights + 8 * j, weight * load<Eight>(values[j] - row_bytes_ - sizeof(Eight)));
    }
    std::fill(weights + 8 * span.length, weights + count, 0);
    return share;
  }

  int groups_, parts_, count_;
  bool is_narrow_, has_alignment_head_;
  int row_bytes_, group_bytes_;
  Rows<char> slots_;
};

}  // namespace dragoman
