// A float32 matrix product for fitting the preview. BLAS would round differently on each processor.
#pragma once

#include "floats.h"
#include "threads.h"

namespace dragoman {

inline float dot_floats(const float* left, const float* right, int depth) {
  const int whole = depth / kSumLanes * kSumLanes;
  float sum = lane_sum(sum_by_lane(whole, [=](int i) { return load<Floats>(left + i) * load<Floats>(right + i); }));
  for (int i = whole; i < depth; ++i) sum += left[i] * right[i];
  return sum;
}

// product [rows, columns] = left [rows, depth] @ right [columns, depth].T
inline void multiply_floats(Threads& threads, const float* left, const float* right, int rows, int columns, int depth,
                            float* product) {
  constexpr int kTogether = 16;  // Rows, which stay in the cache while the columns pass.
  threads.run(ceil_div(rows, kTogether), [&](int task) {
    const size_t first = task * kTogether, end = std::min(rows, (task + 1) * kTogether);
    for (size_t column = 0; column < size_t(columns); ++column)
      for (size_t row = first; row < end; ++row)
        product[row * columns + column] = dot_floats(left + row * depth, right + column * depth, depth);
  });
}

}  // namespace dragoman
