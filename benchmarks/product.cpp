// Times the dense product on one core, in turn with its bare instructions. product.py builds it.
#include <cstdio>
#include <random>

#include "linear.h"

using namespace dragoman;

namespace {

constexpr int kRows = 126, kLayers = 6, kRounds = 31;

template <class Work>
double seconds(const Work& work) {
  const auto began = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

// Multiply-adds a second of `isa::dot` alone, with everything in registers.
__attribute__((noinline)) double bare_rate() {
  constexpr int kSums = 12, kRepeats = 500000;
  isa::Sums sums[kSums] = {};
  isa::Bytes weights = isa::repeat(0x01020304), inputs = isa::repeat(0x04030201);
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < kRepeats; ++i) {
#pragma GCC unroll 12
    for (isa::Sums& own : sums) {
#if defined(__x86_64__)  // Or the compiler would multiply only once.
      asm volatile("" : "+v"(inputs), "+v"(own));
#else
      asm volatile("" : "+w"(inputs), "+w"(own));
#endif
      own = isa::dot(own, weights, inputs);
    }
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
  return 4.0 * isa::kLanes * kSums * kRepeats / taken.count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Several layers take turns, so that the weights come from memory as they do in a step.
void measure(int outputs, int inputs, Packing packing, int layers) {
  Arena arena;
  Threads threads(1);
  std::mt19937 chance(1);
  std::vector<float> weights(size_t(outputs) * inputs);
  for (float& weight : weights) weight = std::normal_distribution<float>()(chance);
  std::vector<Linear> linears(layers);
  for (Linear& linear : linears) linear.set(arena, threads, weights.data(), nullptr, outputs, inputs, packing);
  QuantizedRows input(arena, kRows, inputs);
  for (int row = 0; row < kRows; ++row) input.set(row, &weights[row * inputs], linears[0].sizes());
  Rows<float> output(arena, kRows, round_up(outputs, kBlock) + 16);

  std::vector<double> rates, bare, shares;
  for (int round = 0; round < kRounds; ++round) {
    const double taken = seconds([&] {
      for (const Linear& linear : linears) linear.apply(threads, input, kRows, output, Write::kReplace);
    });
    rates.push_back(double(layers) * kRows * weights.size() / taken);
    bare.push_back(bare_rate());
    shares.push_back(rates.back() / bare.back());
  }
  std::printf("%d x %d: %.0f GMAC/s, bare %.0f, %.0f%%\n", inputs, outputs, median(rates) / 1e9, median(bare) / 1e9,
              100 * median(shares));
}

}  // namespace

int main() {  // t5-small's shapes.
  measure(512, 512, Packing::kBytes, 3 * kLayers);
  measure(2048, 512, Packing::kBytes, kLayers);
  measure(512, 2048, Packing::kBytes, kLayers);
  measure(32128, 512, Packing::kNibbles, 1);
}
