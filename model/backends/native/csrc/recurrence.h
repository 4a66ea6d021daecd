// The recurrent decoder's cell, an SSRU, which stands in place of self-attention.
#pragma once

#include "elementwise.h"

namespace dragoman {

// A token's state takes the room of its key and value in its slot, so that beams need nothing new.
// That room holds a scale and 16 bits for each of `count` numbers, a multiple of sixteen.
class StoredState {
 public:
  static void write(const float* state, int count, char* slot) {
    const float peak = lane_max(max_by_lane(count, [&](int i) { return absolute(load<Floats>(state + i)); }));
    const float step = std::max(peak, 1e-9f) / 32000;
    store(slot, step);
    for (int i = 0; i < count; i += kFloats)
      store(slot + kFirstLevel + 2 * i, __builtin_convertvector(rounded(load<Floats>(state + i) * (1 / step)), Levels));
  }

  static Floats read(const char* slot, int i) {
    return as_floats(__builtin_convertvector(load<Levels>(slot + kFirstLevel + 2 * i), Integers)) * load<float>(slot);
  }

 private:
  using Levels = int16_t __attribute__((vector_size(2 * kFloats)));
  static constexpr int kFirstLevel = 64;
};

// In place, from a token's input to its state. `previous` is null for the first token.
inline void advance_state(float* values, const float* gates, int count, const char* previous) {
  for (int i = 0; i < count; i += kFloats) {
    const Floats input = load<Floats>(values + i), before = previous ? StoredState::read(previous, i) : Floats{};
    store(values + i, input + times_logistic(before - input, load<Floats>(gates + i)));
  }
}

}  // namespace dragoman
