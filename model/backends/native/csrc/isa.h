// All that differs between instruction sets. The library is compiled once for each of them.
//
// A `Sums` vector holds kLanes output columns. `dot` adds four products to each column: its
// next four weights times four activations that all columns share. The arithmetic is exact
// everywhere, so every instruction set gives the same bits.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(DRAGOMAN_AVX2) || defined(DRAGOMAN_AVXVNNI) || defined(DRAGOMAN_AVX512VNNI)
#include <immintrin.h>
#elif defined(DRAGOMAN_DOTPROD)
#include <arm_neon.h>
#endif

namespace dragoman {

template <class T>
inline T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
inline void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

namespace isa {

// A tile of kTileRows x kTileVectors sums stays in registers. x86 multiplies unsigned by signed
// bytes, so there the weights are stored plus kWeightOffset. `correction` packs the starting
// value that cancels the offset, given the activations' sums over the two halves of a block.

#if defined(DRAGOMAN_AVX2)

// Each column has two 16-bit sums, widened once a block instead of after every product. That
// halves the multiplications; quantize.h chooses the scales that keep it from overflowing.
constexpr int kLanes = 8, kTileVectors = 2, kTileRows = 6, kWeightOffset = 128;
using Sums = __m256i;
using Bytes = __m256i;
inline Bytes repeat(int32_t four) { return _mm256_set1_epi32(four); }
inline int32_t correction(int low, int high) {
  return int32_t(uint16_t(-kWeightOffset * low) | uint32_t(uint16_t(-kWeightOffset * high)) << 16);
}
inline Sums start(int32_t correction) { return _mm256_set1_epi32(correction); }
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) {
  // Given the intrinsic for this addition, compilers regroup the sums and run out of registers.
  asm("vpaddw %1, %0, %0" : "+x"(sums) : "x"(_mm256_maddubs_epi16(weights, inputs)));
  return sums;
}
inline Sums widen(Sums sums) { return _mm256_madd_epi16(sums, _mm256_set1_epi16(1)); }

#elif defined(DRAGOMAN_AVXVNNI)

constexpr int kLanes = 8, kTileVectors = 2, kTileRows = 6, kWeightOffset = 128;
using Sums = __m256i;
using Bytes = __m256i;
inline Bytes repeat(int32_t four) { return _mm256_set1_epi32(four); }
inline Sums start(int32_t correction) { return _mm256_set1_epi32(correction); }
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) {
  return _mm256_dpbusd_avx_epi32(sums, weights, inputs);
}

#elif defined(DRAGOMAN_AVX512VNNI)

constexpr int kLanes = 16, kTileVectors = 4, kTileRows = 6, kWeightOffset = 128;
using Sums = __m512i;
using Bytes = __m512i;
inline Bytes repeat(int32_t four) { return _mm512_set1_epi32(four); }
inline Sums start(int32_t correction) { return _mm512_set1_epi32(correction); }
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) {
  return _mm512_dpbusd_epi32(sums, weights, inputs);
}

#elif defined(DRAGOMAN_DOTPROD)

constexpr int kLanes = 4, kTileVectors = 4, kTileRows = 6, kWeightOffset = 0;
using Sums = int32x4_t;
using Bytes = int8x16_t;
inline Bytes repeat(int32_t four) { return vreinterpretq_s8_s32(vdupq_n_s32(four)); }
inline Sums start(int32_t correction) { return vdupq_n_s32(correction); }
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) { return vdotq_s32(sums, weights, inputs); }

#else  // Portable: the definition that the others are tested against.

constexpr int kLanes = 4, kTileVectors = 2, kTileRows = 3, kWeightOffset = 0;
using Sums = int32_t __attribute__((vector_size(16)));
using Bytes = int16_t __attribute__((vector_size(16)));  // Two bytes in each element.
inline Bytes repeat(int32_t four) { return Bytes(Sums{four, four, four, four}); }
inline Sums start(int32_t correction) { return Sums{} + correction; }
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) {
  using Unsigned = uint16_t __attribute__((vector_size(16)));
  using Words = uint32_t __attribute__((vector_size(16)));
  auto even = [](Bytes bytes) { return Bytes(Unsigned(bytes) << 8) >> 8; };
  Bytes pairs = even(weights) * even(inputs) + (weights >> 8) * (inputs >> 8);
  return sums + (Sums(Words(pairs) << 16) >> 16) + (Sums(pairs) >> 16);
}

#endif

#if !defined(DRAGOMAN_AVX2)
inline int32_t correction(int low, int high) { return -kWeightOffset * (low + high); }
inline Sums widen(Sums sums) { return sums; }
#endif

// Tells the core that this thread is only waiting.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace isa
}  // namespace dragoman
