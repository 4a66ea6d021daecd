// The library's C interface. library.py and model/interface.py mirror these structures field by field.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

enum DragomanActivation { kRelu, kSilu, kGelu, kGeluTanh };

struct DragomanSpec {
  int32_t width;
  int32_t head_groups, head_depth, head_parts;  // The layout of heads: see attention.h.
  int32_t encoder_layers, decoder_layers, encoder_hidden, decoder_hidden;
  int32_t vocabulary, max_length;
  int32_t pre_norm, rms_norm, activation, gated;
  int32_t recurrent_decoder, starts_from_zeros, has_alignment_head;
  float norm_epsilon, embedding_scale, output_scale;
  int32_t renormalize, end_token;
  int32_t rows, slots, source_tokens;  // Capacities: table rows, K/V slots, tokens in one encoding.
  int32_t narrow_cache;                // K/V in int8 instead of float32.
  int32_t screened;                    // The output layer is estimated in four bits first.
  int32_t threads;
};

// One row of a step's plan. model/interface.py explains the fields.
struct DragomanRow {
  int32_t token, position, slot, row, parent, source_row, source_length, candidates, no_repeat_ngram_size;
  float repetition_penalty;
  int32_t bans_end, scored, top_k;
  float temperature, top_p, chance;
};

// What is added to one token's logit. A row names a token at most once.
struct DragomanBonus {
  int32_t token;
  float value;
};

// How many inputs a known target has, and how many tokens its source.
struct DragomanTarget {
  int32_t length, source_length;
};

// Functions that return int give 0, or 1 when memory ran out. Names are those of model/transformer.py.
void* dragoman_create(const DragomanSpec* spec);
void dragoman_destroy(void* model);
int dragoman_set_linear(void* model, const char* name, const float* weights, const float* bias, int outputs,
                        int inputs);
// A table [count, width] can serve as source embedding, target embedding and output layer at once.
// It comes as its mean row and each row's difference from that.
int dragoman_set_table(void* model, const float* weights, const float* mean, int count, int for_source, int for_target,
                       int for_output);
int dragoman_set_floats(void* model, const char* name, const float* values, int count);
int dragoman_set_banned(void* model, const int32_t* tokens, int count);
int64_t dragoman_weight_bytes(void* model);
// Gives the memory of slots and scratch rows back to the system. No row may be in use.
int dragoman_trim(void* model);

// tokens [total] -> memory [total, width], for `count` sources of the given lengths.
int dragoman_encode(void* model, const int32_t* tokens, const int32_t* lengths, int count, float* memory);
// Projects the memory [total, width] of tokens [total] into slots [total], and lists each source's slots in its table
// row.
int dragoman_attach(void* model, const float* memory, const int32_t* tokens, const int32_t* slots,
                    const int32_t* lengths, const int32_t* rows, int count);
// plan [count] -> tokens and scores [count, stride], best first. Row i has the bonuses from starts[i] to starts[i + 1].
// If no row has any, both may be null.
int dragoman_step(void* model, const DragomanRow* plan, int count, const int32_t* starts, const DragomanBonus* bonuses,
                  int32_t* tokens, float* scores, int stride);
// Feeds the decoder inputs [count] over memory [length, width], outside any row or slot, and adds the aligning lanes'
// cross-attention in the first `layers` layers to weights [count, length].
int dragoman_attention(void* model, const float* memory, int length, const int32_t* inputs, int count, int layers,
                       float* weights);
// Likewise for `count` targets, each over its own source. Those lie one after another in memory and sources, and the
// targets in inputs, next and scores. Where next[i] is not negative, scores[i] becomes its log-probability after
// inputs[i]. If `rough`, any preview gives the softmax's sum.
int dragoman_score(void* model, const float* memory, const int32_t* sources, const int32_t* inputs, const int32_t* next,
                   const DragomanTarget* targets, int count, int rough, float* scores);

// The rest serves preview.py. The last step's rows as they entered the output layer -> states [its count, width].
int dragoman_read_states(void* model, float* states);
// From mean [width], down and up [rank, width]: see preview.h. A rank of 0 removes the preview.
int dragoman_set_preview(void* model, const float* mean, const float* down, const float* up, int rank, int refined);
int dragoman_set_preview_lift(void* model, float lift);
// states [count, width] -> the preview's tokens and scores [count, candidates], for at most a step's rows.
int dragoman_try_preview(void* model, const float* states, int count, int32_t* tokens, float* scores, int candidates);
// product [rows, columns] = left [rows, depth] @ right [columns, depth].T
int dragoman_multiply(void* model, const float* left, const float* right, int rows, int columns, int depth,
                      float* product);

// Whether this processor runs the build of that name. Ask the portable build.
int dragoman_supports(const char* instruction_set);
}
#pragma GCC visibility pop
