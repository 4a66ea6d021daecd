// All that differs between instruction sets. The library is compiled once for each of them.
//
// Integer arithmetic is exact everywhere, and floats.h fixes the order of float sums whatever the
// width of a vector. So every instruction set gives the same bits.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(DRAGOMAN_AVX2) || defined(DRAGOMAN_AVXVNNI)
#define DRAGOMAN_X86_BITS 256
#elif defined(DRAGOMAN_AVX512) || defined(DRAGOMAN_AVX512VNNI)
#define DRAGOMAN_X86_BITS 512
#else
#define DRAGOMAN_X86_BITS 0
#endif

#if DRAGOMAN_X86_BITS
#include <immintrin.h>
#elif defined(DRAGOMAN_DOTPROD)
#include <arm_neon.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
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

// The vectors of all kernels but the matrix product. Where registers have 16 bytes, each is two.
constexpr int kVectorBytes = DRAGOMAN_X86_BITS == 512 ? 64 : 32;
using Floats = float __attribute__((vector_size(kVectorBytes)));
using Integers = int32_t __attribute__((vector_size(kVectorBytes)));
using Words = uint32_t __attribute__((vector_size(kVectorBytes)));
using Shorts = int16_t __attribute__((vector_size(kVectorBytes)));
using UnsignedShorts = uint16_t __attribute__((vector_size(kVectorBytes)));

namespace isa {

// ---- The matrix product ----
//
// A `Sums` vector holds kLanes output columns. `dot` adds four products to each column: its next
// four weights times four inputs that all columns share.
struct Product {
  int lanes;
  int tile_rows, tile_vectors;  // So many sums stay in registers.
  int weight_offset;            // x86 multiplies unsigned by signed bytes, so weights are stored plus this.
  // Without an instruction for dot products, each column has two 16-bit sums that are widened once a
  // block. That halves the multiplications; quantize.h chooses scales that keep them from overflowing.
  bool short_sums;
  int sparse_one_in;  // Skipping zero inputs pays if at most one in so many is not zero.
};

#if DRAGOMAN_X86_BITS == 256
using Sums = __m256i;
using Bytes = __m256i;
inline Bytes repeat(int32_t four) { return _mm256_set1_epi32(four); }
#elif DRAGOMAN_X86_BITS == 512
using Sums = __m512i;
using Bytes = __m512i;
inline Bytes repeat(int32_t four) { return _mm512_set1_epi32(four); }
#endif

#if defined(DRAGOMAN_AVX2)

constexpr Product kProduct{8, 6, 2, 128, true, 5};  // 12 sums, 2 of weights, inputs, a product: 16 registers.
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) {
  // Given the intrinsic for this addition, compilers regroup the sums and run out of registers.
  asm("vpaddw %1, %0, %0" : "+x"(sums) : "x"(_mm256_maddubs_epi16(weights, inputs)));
  return sums;
}
inline Sums widen(Sums sums) { return _mm256_madd_epi16(sums, _mm256_set1_epi16(1)); }

#elif defined(DRAGOMAN_AVX512)

constexpr Product kProduct{16, 6, 4, 128, true, 5};  // 24 sums, 4 of weights, inputs, a product: 30 of 32.
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) {
#if defined(__AVX512BW__)  // As for AVX2.
  asm("vpaddw %1, %0, %0" : "+v"(sums) : "v"(_mm512_maddubs_epi16(weights, inputs)));
  return sums;
#else                      // Under emulation.
  return Sums(UnsignedShorts(sums) + UnsignedShorts(_mm512_maddubs_epi16(weights, inputs)));
#endif
}
inline Sums widen(Sums sums) { return _mm512_madd_epi16(sums, _mm512_set1_epi16(1)); }

#elif defined(DRAGOMAN_AVXVNNI)

constexpr Product kProduct{8, 6, 2, 128, false, 8};  // Two units with a latency of five need ten sums.
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) {
#if defined(__AVXVNNI__)  // Given the intrinsic, GCC copies each sum to another register and back.
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(inputs));
  return sums;
#else                     // Under emulation.
  return _mm256_dpbusd_avx_epi32(sums, weights, inputs);
#endif
}
inline Sums widen(Sums sums) { return sums; }

#elif defined(DRAGOMAN_AVX512VNNI)

constexpr Product kProduct{16, 6, 4, 128, false, 8};  // 24 sums, 4 of weights, inputs: 29 of 32.
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) {
#if defined(__AVX512VNNI__)  // As for AVX-VNNI.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
  return sums;
#else                        // Under emulation.
  return _mm512_dpbusd_epi32(sums, weights, inputs);
#endif
}
inline Sums widen(Sums sums) { return sums; }

#elif defined(DRAGOMAN_DOTPROD)

constexpr Product kProduct{4, 6, 4, 0, false, 8};  // 24 sums, 4 of weights, inputs: 29 of 32.
using Sums = int32x4_t;
using Bytes = int8x16_t;
inline Bytes repeat(int32_t four) { return vreinterpretq_s8_s32(vdupq_n_s32(four)); }
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) { return vdotq_s32(sums, weights, inputs); }
inline Sums widen(Sums sums) { return sums; }

#else  // Portable: the definition that the others are tested against.

constexpr Product kProduct{4, 3, 2, 0, false, 5};
using Sums = int32_t __attribute__((vector_size(16)));
using Bytes = int16_t __attribute__((vector_size(16)));  // Two bytes in each element.
inline Bytes repeat(int32_t four) { return Bytes(Sums{four, four, four, four}); }
inline Sums dot(Sums sums, Bytes weights, Bytes inputs) {
  using Unsigned = uint16_t __attribute__((vector_size(16)));
  auto even = [](Bytes bytes) { return Bytes(Unsigned(bytes) << 8) >> 8; };
#if defined(__SSE2__)
  auto pairs = [](Bytes a, Bytes b) { return Sums(_mm_madd_epi16(__m128i(a), __m128i(b))); };
  return sums + pairs(even(weights), even(inputs)) + pairs(weights >> 8, inputs >> 8);
#else
  using Wide = uint32_t __attribute__((vector_size(16)));
  Bytes pairs = even(weights) * even(inputs) + (weights >> 8) * (inputs >> 8);
  return sums + (Sums(Wide(pairs) << 16) >> 16) + (Sums(pairs) >> 16);
#endif
}
inline Sums widen(Sums sums) { return sums; }

#endif

constexpr int kLanes = kProduct.lanes;

// ---- Attention and quantising ----
//
// `multiply_pairs` gives a[2i] * b[2i] + a[2i + 1] * b[2i + 1], and `multiply_fractions` a * b / 2^15,
// rounded. `store_bytes` stores four vectors of values from -128 to 127.

#if DRAGOMAN_X86_BITS == 256

inline Integers multiply_pairs(Shorts a, Shorts b) { return Integers(_mm256_madd_epi16(Bytes(a), Bytes(b))); }
inline Shorts multiply_fractions(Shorts a, Shorts b) { return Shorts(_mm256_mulhrs_epi16(Bytes(a), Bytes(b))); }
inline void store_bytes(int8_t* to, const Integers (&v)[4]) {
  const Bytes mixed =
      _mm256_packs_epi16(_mm256_packs_epi32(Bytes(v[0]), Bytes(v[1])), _mm256_packs_epi32(Bytes(v[2]), Bytes(v[3])));
  store(to, _mm256_permutevar8x32_epi32(mixed, Bytes(Integers{0, 4, 1, 5, 2, 6, 3, 7})));
}

#elif DRAGOMAN_X86_BITS == 512

inline Integers multiply_pairs(Shorts a, Shorts b) { return Integers(_mm512_madd_epi16(Bytes(a), Bytes(b))); }
inline Shorts multiply_fractions(Shorts a, Shorts b) { return Shorts(_mm512_mulhrs_epi16(Bytes(a), Bytes(b))); }
inline void store_bytes(int8_t* to, const Integers (&v)[4]) {
  const Bytes mixed =
      _mm512_packs_epi16(_mm512_packs_epi32(Bytes(v[0]), Bytes(v[1])), _mm512_packs_epi32(Bytes(v[2]), Bytes(v[3])));
  // With a mask, here and in `maximum`, as GCC 12 warns of its own header's forms without one.
  store(to, _mm512_maskz_permutexvar_epi32(
                0xffff, Bytes(Integers{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}), mixed));
}

#else

#if defined(DRAGOMAN_DOTPROD)
inline Integers multiply_pairs(Shorts a, Shorts b) {
  const int16x8x2_t x = load<int16x8x2_t>(&a), y = load<int16x8x2_t>(&b);
  int32x4x2_t sums;
  for (int i = 0; i < 2; ++i)
    sums.val[i] =
        vpaddq_s32(vmull_s16(vget_low_s16(x.val[i]), vget_low_s16(y.val[i])), vmull_high_s16(x.val[i], y.val[i]));
  return load<Integers>(&sums);
}
inline Shorts multiply_fractions(Shorts a, Shorts b) {
  const int16x8x2_t x = load<int16x8x2_t>(&a), y = load<int16x8x2_t>(&b);
  const int16x8x2_t products{{vqrdmulhq_s16(x.val[0], y.val[0]), vqrdmulhq_s16(x.val[1], y.val[1])}};
  return load<Shorts>(&products);
}
#elif defined(__SSE2__)  // Every x86-64 has it.
template <class Operation>
inline Shorts by_halves(Shorts a, Shorts b, const Operation& operation) {
  __m128i x[2], y[2];
  store(x, a), store(y, b);
  const __m128i results[] = {operation(x[0], y[0]), operation(x[1], y[1])};
  return load<Shorts>(results);
}
inline Integers multiply_pairs(Shorts a, Shorts b) {
  return Integers(by_halves(a, b, [](__m128i x, __m128i y) { return _mm_madd_epi16(x, y); }));
}
inline Shorts multiply_fractions(Shorts a, Shorts b) {
  return by_halves(a, b, [](__m128i x, __m128i y) {
    const __m128i rounded_rest = _mm_avg_epu16(_mm_srli_epi16(_mm_mullo_epi16(x, y), 14), __m128i{});
    return _mm_add_epi16(_mm_slli_epi16(_mm_mulhi_epi16(x, y), 1), rounded_rest);
  });
}
#else
inline Integers multiply_pairs(Shorts a, Shorts b) {
  auto even = [](Shorts v) { return Integers(Words(v) << 16) >> 16; };
  return even(a) * even(b) + (Integers(a) >> 16) * (Integers(b) >> 16);
}
inline Shorts multiply_fractions(Shorts a, Shorts b) {
  int16_t x[16], y[16];
  store(x, a), store(y, b);
  for (int i = 0; i < 16; ++i) x[i] = int16_t((x[i] * y[i] + (1 << 14)) >> 15);
  return load<Shorts>(x);
}
#endif
inline void store_bytes(int8_t* to, const Integers (&v)[4]) {
  int32_t values[kVectorBytes];
  std::memcpy(values, v, sizeof values);
  for (int i = 0; i < kVectorBytes; ++i) to[i] = int8_t(values[i]);
}

#endif

// a > b ? a : b, for vectors of floats. Given that expression, compilers often compare and blend.
template <class Vector>
inline Vector maximum(Vector a, Vector b) {
#if defined(__AVX512F__)
  if constexpr (sizeof a == 64) return _mm512_maskz_max_ps(0xffff, a, b);
  else return _mm256_max_ps(a, b);
#elif defined(__AVX2__)
  return _mm256_max_ps(a, b);
#else  // A vector wider than the registers would be compared one element at a time.
  using Part = float __attribute__((vector_size(16)));
  Part x[sizeof a / 16], y[sizeof a / 16];
  store(x, a), store(y, b);
  for (unsigned i = 0; i < sizeof a / 16; ++i) x[i] = x[i] > y[i] ? x[i] : y[i];
  return load<Vector>(x);
#endif
}

// Bit i says whether lane i is above the bound, which few are.
inline uint32_t lanes_above(Shorts values, int16_t bound) {
#if defined(__AVX512BW__) && DRAGOMAN_X86_BITS == 512
  return _mm512_cmpgt_epi16_mask(__m512i(values), _mm512_set1_epi16(bound));
#elif defined(__AVX2__) && DRAGOMAN_X86_BITS == 256
  const __m256i above = __m256i(values > bound);
  return _mm_movemask_epi8(_mm_packs_epi16(_mm256_castsi256_si128(above), _mm256_extracti128_si256(above, 1)));
#else
  using Part = int16_t __attribute__((vector_size(16)));
  Part parts[kVectorBytes / 16];
  store(parts, values);
  uint32_t bits = 0;
  for (int part = 0; part < kVectorBytes / 16; ++part) {
    uint64_t halves[2];
    store(halves, parts[part] > bound);
    if (!(halves[0] | halves[1])) continue;
    for (int lane = 0; lane < 8; ++lane) bits |= uint32_t(parts[part][lane] > bound) << (8 * part + lane);
  }
  return bits;
#endif
}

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
