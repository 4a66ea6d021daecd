// The one translation unit: the C interface over the headers beside it.
#include "interface.h"

#include <string_view>

#include "float_product.h"
#include "transformer.h"

#if defined(__GLIBC__)
#include <malloc.h>
#endif
#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

using dragoman::Packing;
using dragoman::Transformer;

namespace {

template <class Call>
int guarded(void* model, const Call& call) {
  try {
    call(*static_cast<Transformer*>(model));
    return 0;
  } catch (const std::bad_alloc&) {
    return 1;
  }
}

}  // namespace

extern "C" {

void* dragoman_create(const DragomanSpec* spec) {
  try {
    return new Transformer(*spec);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void dragoman_destroy(void* model) { delete static_cast<Transformer*>(model); }

int dragoman_set_linear(void* model, const char* name, const float* weights, const float* bias, int outputs,
                        int inputs) {
  return guarded(model, [&](Transformer& t) {
    const bool follows_relu = t.spec.activation == kRelu && !t.spec.gated &&
                              std::string_view(name).find("feed_forward.output") != std::string_view::npos;
    const Packing packing = follows_relu ? Packing::kAlsoByInput : Packing::kBytes;
    t.weights.linears.at(name).set(t.arena, t.threads, weights, bias, outputs, inputs, packing);
  });
}

int dragoman_set_table(void* model, const float* weights, const float* mean, int count, int for_source, int for_target,
                       int for_output) {
  return guarded(model, [&](Transformer& t) {
    dragoman::TokenTable table;
    table.set(t.arena, weights, mean, count, t.spec.width);
    if (for_source) t.weights.source_embedding = table;
    if (for_target) t.weights.target_embedding = table;
    if (for_source && for_target) t.weights.shares_tokens = true;
    if (for_output) t.weights.output.set(t.arena, t.threads, t.spec, weights, table, t.weights.output_bias);
  });
}

int dragoman_set_floats(void* model, const char* name, const float* values, int count) {
  return guarded(model, [&](Transformer& t) { t.weights.floats.at(name).assign(values, values + count); });
}

int dragoman_set_banned(void* model, const int32_t* tokens, int count) {
  return guarded(model, [&](Transformer& t) { t.weights.banned.assign(tokens, tokens + count); });
}

int64_t dragoman_weight_bytes(void* model) {
  const Transformer& t = *static_cast<Transformer*>(model);
  return t.arena.bytes() + (t.weights.preview ? t.weights.preview->bytes() : 0);
}

int dragoman_trim(void* model) {
#if defined(__GLIBC__)  // Fitting a preview frees tens of megabytes, which the heap would keep.
  malloc_trim(0);
#endif
  return guarded(model, [&](Transformer& t) { t.trim(); });
}

int dragoman_encode(void* model, const int32_t* tokens, const int32_t* lengths, int count, float* memory) {
  return guarded(model, [&](Transformer& t) { t.encode(tokens, lengths, count, memory); });
}

int dragoman_attach(void* model, const float* memory, const int32_t* tokens, const int32_t* slots,
                    const int32_t* lengths, const int32_t* rows, int count) {
  return guarded(model, [&](Transformer& t) { t.attach(memory, tokens, slots, lengths, rows, count); });
}

int dragoman_step(void* model, const DragomanRow* plan, int count, const int32_t* starts, const DragomanBonus* bonuses,
                  int32_t* tokens, float* scores, int stride) {
  return guarded(model, [&](Transformer& t) { t.step(plan, count, starts, bonuses, tokens, scores, stride); });
}

int dragoman_read_states(void* model, float* states) {
  return guarded(model, [&](Transformer& t) { t.read_states(states); });
}

int dragoman_set_preview(void* model, const float* mean, const float* down, const float* up, int rank, int refined) {
  return guarded(model, [&](Transformer& t) { t.set_preview(mean, down, up, rank, refined); });
}

int dragoman_set_preview_lift(void* model, float lift) {
  return guarded(model, [&](Transformer& t) { t.weights.preview->set_lift(lift); });
}

int dragoman_try_preview(void* model, const float* states, int count, int32_t* tokens, float* scores, int candidates) {
  return guarded(model, [&](Transformer& t) { t.try_preview(states, count, tokens, scores, candidates); });
}

int dragoman_multiply(void* model, const float* left, const float* right, int rows, int columns, int depth,
                      float* product) {
  return guarded(
      model, [&](Transformer& t) { dragoman::multiply_floats(t.threads, left, right, rows, columns, depth, product); });
}

int dragoman_attention(void* model, const float* memory, int length, const int32_t* inputs, int count, int layers,
                       float* weights) {
  const DragomanTarget target{count, length};
  return guarded(model, [&](Transformer& t) { t.read_targets(memory, inputs, &target, 1, layers, weights); });
}

int dragoman_score(void* model, const float* memory, const int32_t* sources, const int32_t* inputs, const int32_t* next,
                   const DragomanTarget* targets, int count, int rough, float* scores) {
  return guarded(model, [&](Transformer& t) { t.score(memory, sources, inputs, next, targets, count, rough, scores); });
}

int dragoman_supports(const char* instruction_set) {
  const std::string_view name = instruction_set;
#if defined(__x86_64__)
  if (name == "avx2") return __builtin_cpu_supports("avx2") != 0;
  const bool has_avx512 =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (name == "avx512") return has_avx512;
  if (name == "avx512vnni") return has_avx512 && __builtin_cpu_supports("avx512vnni");
  if (name == "avxvnni") {  // Older compilers do not know this feature by name.
    unsigned a, b, c, d;
    return __builtin_cpu_supports("avx2") && __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a >> 4 & 1);
  }
#elif defined(__aarch64__) && defined(__linux__)
  if (name == "dotprod") return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__aarch64__) && defined(__APPLE__)
  if (name == "dotprod") return 1;
#endif
  return name == "portable";
}
}
