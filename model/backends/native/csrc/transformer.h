// The forward pass: encode packed sources, attach their memory, advance rows by one token.
#pragma once

#include <numeric>

#include "attention.h"
#include "elementwise.h"
#include "recurrence.h"
#include "weights.h"

namespace dragoman {

// Where one input of a known target stands, and where its source's tokens do.
struct TargetRow {
  int position, source_start, source_length;
};

class Transformer {
 public:
  const DragomanSpec spec;
  Arena arena;  // For what is kept.
  const std::shared_ptr<Threads> shared_threads;
  Threads& threads;
  Weights weights;

  explicit Transformer(const DragomanSpec& given)
      : spec(given),
        shared_threads(Threads::shared(spec.threads)),
        threads(*shared_threads),
        encoder_(weights, "encoder", spec.encoder_layers, spec.encoder_hidden),
        decoder_(weights, "decoder", spec.decoder_layers, spec.decoder_hidden),
        width_(round_up(spec.width, kBlock)),
        inner_(spec.head_groups * spec.head_depth * 8),
        encoder_cache_(work_, spec.source_tokens, spec) {
    const int rows = std::max(spec.rows, spec.source_tokens), hidden = std::max(encoder_.hidden, decoder_.hidden);
    // Strides get 16 spare floats so that a tile's rows fall into different cache sets.
    stream_ = {work_, size_t(rows), size_t(width_ + 16)};
    normed_ = {work_, size_t(rows), size_t(width_ + 16)};
    mixed_ = {work_, size_t(rows), size_t(round_up(inner_, kBlock) + 16)};
    projected_ = {work_, size_t(rows),
                  size_t(round_up(std::max({3 * inner_, 2 * width_, (spec.gated ? 2 : 1) * hidden}), kBlock) + 16)};
    const size_t logit_room = round_up(Logits::room(spec.vocabulary), kBlock) + 16;
    const size_t estimate_room = Preview::room(spec.vocabulary);
    float* either = work_.allocate<float>(logit_rows() * std::max(logit_room, estimate_room));
    logits_ = {either, logit_room}, estimates_ = {either, estimate_room};
    quantized_ = {work_, rows, round_up(std::max({width_, inner_, hidden}), kBlock)};
    table_ = {work_, size_t(spec.rows), size_t(spec.max_length)};
    inherited_ = {work_, size_t(spec.rows), size_t(spec.max_length)};
    slot_tokens_ = work_.allocate<int32_t>(spec.slots);
    counting_ = arena.allocate<int32_t>(spec.source_tokens);
    std::iota(counting_, counting_ + spec.source_tokens, 0);
    for (int i = 0; i < spec.decoder_layers; ++i) caches_.emplace_back(work_, spec.slots, spec);
  }

  void trim() { work_.discard(); }

  void encode(const int32_t* tokens, const int32_t* lengths, int count, float* memory) {
    std::vector<Span> spans;  // Token i's keys and values go to slot i of the encoder's own cache.
    for (int source = 0, first = 0; source < count; first += lengths[source++]) {
      for (int position = 0; position < lengths[source]; ++position) {
        embed(weights.source_embedding, encoder_, tokens[first + position], position, first + position);
        spans.push_back({counting_ + first, lengths[source], bias_at(encoder_, position)});
      }
    }
    rows_ = int(spans.size());
    group_rows([&](int row) { return spans[row].slots - counting_; });
    pending_norm_ = nullptr;
    for (const Layer& layer : encoder_.layers) {
      enter(layer.self_attention);
      each_row([&](int row) { encoder_cache_.write(row, projected_[row] + inner_); });
      attend(layer.self_attention, encoder_cache_, [&](int row) { return spans[row]; });
      feed_forward(layer.feed_forward, encoder_.hidden);
    }
    each_row([&](int row) { std::copy_n(finish(encoder_, row), spec.width, memory + size_t(row) * spec.width); });
  }

  void attach(const float* memory, const int32_t* tokens, const int32_t* slots, const int32_t* lengths,
              const int32_t* table_rows, int count) {
    rows_ = 0;
    for (int source = 0; source < count; rows_ += lengths[source++])
      std::copy_n(slots + rows_, lengths[source], table_[table_rows[source]]);
    for (int i = 0; i < rows_; ++i) slot_tokens_[slots[i]] = tokens[i];
    for (int i = 0; i < spec.decoder_layers; ++i) project(decoder_.layers[i], memory, caches_[i], slots);
  }

  void step(const DragomanRow* plan, int count, const int32_t* starts, const DragomanBonus* bonuses, int32_t* tokens,
            float* scores, int stride) {
    rows_ = count;
    pending_norm_ = nullptr;
    extend_table(plan);
    group_rows([&](int row) { return plan[row].source_row; });
    each_row([&](int row) { embed(weights.target_embedding, decoder_, plan[row].token, plan[row].position, row); });
    for (int i = 0; i < spec.decoder_layers; ++i) {
      const Layer& layer = decoder_.layers[i];
      const KeyValues& cache = caches_[i];
      enter(layer.self_attention);
      if (spec.recurrent_decoder) {
        each_row([&](int row) {
          const DragomanRow& own = plan[row];
          recur(row, own.position ? cache.room_of(table_[own.row][own.position - 1]) : nullptr,
                cache.room_of(own.slot));
        });
        pending_norm_ = &layer.self_attention.norm;
      } else {
        attend(layer.self_attention, cache, [&](int row) {
          const DragomanRow& own = plan[row];
          cache.write(own.slot, projected_[row] + inner_);  // No other row reads it in this step.
          return Span{table_[own.row], own.position + 1, bias_at(decoder_, own.position)};
        });
      }
      enter(layer.cross_attention);
      attend(layer.cross_attention, cache,
             [&](int row) { return Span{table_[plan[row].source_row], plan[row].source_length, nullptr}; });
      feed_forward(layer.feed_forward, decoder_.hidden);
    }
    finish_states();
    std::vector<int> previewed, whole;
    for (int row = 0; row < count; ++row)
      (weights.preview && Preview::serves(plan[row]) ? previewed : whole).push_back(row);
    auto bonuses_of = [&](int row) {
      return starts ? Bonuses{bonuses + starts[row], bonuses + starts[row + 1]} : Bonuses{};
    };
    each_estimates(previewed, [&](int row, float* estimates) {
      choose_by_preview(plan[row], row, bonuses_of(row), estimates, tokens + row * stride, scores + row * stride);
    });
    each_logits(whole, [&](int row, Logits& logits) {
      choose(plan[row], row, bonuses_of(row), logits, tokens + row * stride, scores + row * stride);
    });
  }

  void set_preview(const float* mean, const float* down, const float* up, int rank, int refined) {
    weights.preview.reset();
    if (rank) weights.preview.emplace(threads, spec, weights.output, mean, down, up, rank, refined, logit_rows());
  }

  // What the preview alone makes of these states: no token is named.
  void try_preview(const float* states, int count, int32_t* tokens, float* scores, int candidates) {
    DragomanRow plain{};
    plain.candidates = candidates;
    for (int row = 0; row < count; ++row) std::copy_n(states + size_t(row) * spec.width, spec.width, normed_[row]);
    each_estimates(rows_between(0, count), [&](int row, float* estimates) {
      weights.preview->choose(estimates, normed_[row], plain, nullptr, 0, {}, weights.banned, tokens + row * candidates,
                              scores + row * candidates);
    });
  }

  // The last step's rows as they entered the output layer -> states [rows, width]
  void read_states(float* states) const {
    for (int row = 0; row < rows_; ++row) std::copy_n(normed_[row], spec.width, states + size_t(row) * spec.width);
  }

  void score(const float* memory, const int32_t* sources, const int32_t* inputs, const int32_t* next,
             const DragomanTarget* targets, int count, bool rough, float* scores) {
    const std::vector<TargetRow> places = read_targets(memory, inputs, targets, count, spec.decoder_layers, nullptr);
    finish_states();
    std::vector<int> scored;
    for (int row = 0; row < rows_; ++row)
      if (next[row] >= 0) scored.push_back(row);
    DragomanRow plain{};
    plain.repetition_penalty = 1;
    auto logit = [&](int row, int token) {
      float* prepared = scratch<float>(width_);
      weights.output.prepare(normed_[row], prepared);
      return weights.output.exact(token, prepared);
    };
    if (rough && weights.preview) {
      plain.candidates = 2;  // With several, their scores are log-probabilities.
      each_estimates(scored, [&](int row, float* estimates) {
        const int32_t* source = sources + places[row].source_start;
        std::vector<int32_t> named(source, source + (weights.shares_tokens ? places[row].source_length : 0));
        named.push_back(next[row]);
        int32_t best[2];
        float of_best[2];
        weights.preview->choose(estimates, normed_[row], plain, named.data(), int(named.size()), {}, {}, best, of_best);
        scores[row] = of_best[0] + (logit(row, next[row]) - logit(row, best[0]));
      });
    } else {
      plain.candidates = plain.scored = 1;
      each_logits(scored, [&](int row, Logits& logits) {
        if (spec.screened) weights.output.refine(logits, normed_[row], plain, nullptr, 0);
        scores[row] = logit(row, next[row]) - logits.log_sum();
      });
    }
  }

  // All positions at once, as in the encoder, whose cache serves each attention in turn. `tally` is for one target.
  std::vector<TargetRow> read_targets(const float* memory, const int32_t* inputs, const DragomanTarget* targets,
                                      int count, int layers, float* tally) {
    std::vector<TargetRow> places;
    int source_tokens = 0;
    for (int i = 0; i < count; source_tokens += targets[i++].source_length)
      for (int position = 0; position < targets[i].length; ++position)
        places.push_back({position, source_tokens, targets[i].source_length});
    pending_norm_ = nullptr;
    rows_ = int(places.size());
    each_row([&](int row) { embed(weights.target_embedding, decoder_, inputs[row], places[row].position, row); });
    group_rows([&](int row) { return places[row].source_start; });
    for (int i = 0; i < layers; ++i) {
      const Layer& layer = decoder_.layers[i];
      enter(layer.self_attention);
      if (spec.recurrent_decoder) {
        char* state = encoder_cache_.room_of(0);
        for (int row = 0; row < rows_; ++row) recur(row, places[row].position ? state : nullptr, state);
        pending_norm_ = &layer.self_attention.norm;
      } else {
        each_row([&](int row) { encoder_cache_.write(row, projected_[row] + inner_); });
        attend(layer.self_attention, encoder_cache_, [&](int row) {
          const int position = places[row].position;
          return Span{counting_ + row - position, position + 1, bias_at(decoder_, position)};
        });
      }
      const bool aligns = tally && (!spec.has_alignment_head || i == layers - 1);
      rows_ = source_tokens;
      project(layer, memory, encoder_cache_, counting_);
      rows_ = int(places.size());
      enter(layer.cross_attention);
      attend(layer.cross_attention, encoder_cache_, [&](int row) {
        const int length = places[row].source_length;
        return Span{counting_ + places[row].source_start, length, nullptr,
                    aligns ? tally + size_t(row) * length : nullptr};
      });
      feed_forward(layer.feed_forward, decoder_.hidden);
    }
    return places;
  }

 private:
  // Logits take much memory, so they are made for this many rows at a time.
  int logit_rows() const { return std::max(132, 6 * spec.threads); }

  template <class Task>
  void each_row(const Task& task) {
    threads.each_row(rows_, 16, task);
  }

  const float* bias_at(const Stack& stack, int position) const {
    return stack.bias.empty() ? nullptr : stack.bias.data() + (spec.max_length - 1 - position) * spec.head_groups * 8;
  }

  void embed(const TokenTable& table, const Stack& stack, int token, int position, int row) {
    const bool is_zeros = spec.starts_from_zeros && &stack == &decoder_ && position == 0;
    table.look_up(token, is_zeros ? 0 : spec.embedding_scale, stream_[row]);
    if (stack.positions.empty()) return;
    for (int i = 0; i < spec.width; ++i) stream_[row][i] += stack.positions[size_t(position) * spec.width + i];
    const Norm& norm = stack.embedding_norm;
    if (!norm.gain.empty()) normalize(stream_[row], spec.width, norm.gain, norm.bias, spec, stream_[row]);
  }

  // memory -> one layer's cross-attention keys and values
  void project(const Layer& layer, const float* memory, const KeyValues& cache, const int32_t* slots) {
    each_row([&](int row) {
      std::copy_n(memory + size_t(row) * spec.width, spec.width, normed_[row]);
      quantized_.set(row, normed_[row], layer.memory.sizes());
    });
    layer.memory.apply(threads, quantized_, rows_, projected_, Write::kReplace);
    each_row([&](int row) { cache.write(slots[row], projected_[row]); });
  }

  // A post-norm sublayer's norm is put off until the stream is next read, to save a pass.
  const float* read(int row, const Norm* own_norm) {
    const Norm* norm = spec.pre_norm ? own_norm : pending_norm_;
    if (!norm) return stream_[row];
    float* result = spec.pre_norm ? normed_[row] : stream_[row];
    normalize(stream_[row], spec.width, norm->gain, norm->bias, spec, result);
    return result;
  }

  // stream -> projected
  void enter(const Sublayer& sublayer) {
    each_row([&](int row) { quantized_.set(row, read(row, &sublayer.norm), sublayer.input.sizes()); });
    sublayer.input.apply(threads, quantized_, rows_, projected_, Write::kReplace);
  }

  // quantized -> added to stream
  void leave(const Sublayer& sublayer) {
    sublayer.output.apply(threads, quantized_, rows_, stream_, Write::kAdd);
    pending_norm_ = &sublayer.norm;
  }

  // projected, as inputs and then gates -> the slot `own`, and added to stream
  void recur(int row, const char* previous, char* own) {
    const int count = round_up(spec.width, kSumLanes);
    float *state = projected_[row], *stream = stream_[row];
    advance_state(state, state + width_, count, previous);
    StoredState::write(state, count, own);
    for (int i = 0; i < count; i += kFloats)
      store(stream + i, load<Floats>(stream + i) + activate(load<Floats>(state + i), kRelu));
  }

  // Neighbouring rows of one sentence attend together: its beams, or its tokens.
  template <class SentenceOf>
  void group_rows(const SentenceOf& sentence_of) {
    const int most = rows_ < 2 * KeyValues::kMostQueries * threads.count() ? 2 : KeyValues::kMostQueries;
    group_starts_.assign(1, 0);
    for (int row = 1; row < rows_; ++row)
      if (row - group_starts_.back() == most || sentence_of(row) != sentence_of(row - 1)) group_starts_.push_back(row);
    group_starts_.push_back(rows_);
  }

  template <class SpanOf>
  void attend(const Sublayer& sublayer, const KeyValues& cache, const SpanOf& span_of) {
    const int groups = int(group_starts_.size()) - 1;
    threads.each_row(groups, ceil_div(groups, 16 * threads.count()), [&](int group) {
      const int first = group_starts_[group], count = group_starts_[group + 1] - first;
      Query queries[KeyValues::kMostQueries];
      for (int i = 0; i < count; ++i) queries[i] = {projected_[first + i], span_of(first + i), mixed_[first + i]};
      cache.attend(queries, count);
      for (int row = first; row < first + count; ++row) quantized_.set(row, mixed_[row], sublayer.output.sizes());
    });
    leave(sublayer);
  }

  void feed_forward(const Sublayer& sublayer, int hidden) {
    enter(sublayer);
    const int activation = spec.activation;
    const bool is_gated = spec.gated;  // Then the values to multiply by follow the first `hidden`.
    each_row([&](int row) {
      const float* values = projected_[row];
      quantized_.set_each(row, sublayer.output.sizes(), [=](int i) {
        const Floats result = activate(load<Floats>(values + i), activation);
        return is_gated ? result * load<Floats>(values + hidden + i) : result;
      });
    });
    leave(sublayer);
  }

  const float* finish(const Stack& stack, int row) {
    const float* result = read(row, nullptr);
    if (stack.final_norm.gain.empty()) return result;
    normalize(result, spec.width, stack.final_norm.gain, stack.final_norm.bias, spec, normed_[row]);
    return normed_[row];
  }

  // Beams can swap parents, so all are read before any is written.
  void extend_table(const DragomanRow* plan) {
    for (int i = 0; i < rows_; ++i)
      if (plan[i].parent != plan[i].row) std::copy_n(table_[plan[i].parent], plan[i].position, inherited_[i]);
    for (int i = 0; i < rows_; ++i) {
      if (plan[i].parent != plan[i].row) std::copy_n(inherited_[i], plan[i].position, table_[plan[i].row]);
      table_[plan[i].row][plan[i].position] = plan[i].slot;
      slot_tokens_[plan[i].slot] = plan[i].token;
    }
  }

  // stream -> normed, where the states stay until the next call.
  void finish_states() {
    each_row([&](int row) {
      const float* state = finish(decoder_, row);
      for (int i = 0; i < spec.width; ++i) normed_[row][i] = state[i] * spec.output_scale;
    });
  }

  static std::vector<int> rows_between(int first, int end) {
    std::vector<int> rows(end - first);
    std::iota(rows.begin(), rows.end(), first);
    return rows;
  }

  // normed -> logits, for each of these rows.
  template <class Task>
  void each_logits(const std::vector<int>& rows, const Task& task) {
    const Linear& linear = weights.output.linear();
    for (int first = 0; first < int(rows.size()); first += logit_rows()) {
      const int count = std::min(logit_rows(), int(rows.size()) - first);
      threads.each_row(count, 16,
                       [&](int index) { quantized_.set(index, normed_[rows[first + index]], linear.sizes()); });
      linear.apply(threads, quantized_, count, logits_, Write::kReplace);
      threads.run(count, [&](int index) {
        Logits logits(logits_[index], spec.vocabulary);
        task(rows[first + index], logits);
      });
    }
  }

  // normed -> the preview's estimates, for each of these rows.
  template <class Task>
  void each_estimates(const std::vector<int>& rows, const Task& task) {
    for (int first = 0; first < int(rows.size()); first += logit_rows()) {
      const int count = std::min(logit_rows(), int(rows.size()) - first);
      weights.preview->estimate(threads, count, [&](int index) { return normed_[rows[first + index]]; }, estimates_);
      // A sentence's beams mostly refine the same tokens, so neighbours share a core's cache.
      threads.each_row(count, count < 16 * threads.count() ? 1 : 4,
                       [&](int index) { task(rows[first + index], estimates_[index]); });
    }
  }

  void choose_by_preview(const DragomanRow& own, int row, Bonuses bonuses, float* estimates, int32_t* tokens,
                         float* scores) {
    // The tokens that the row names: its source's, since a low rank cannot tell that a rare name is being copied.
    int32_t* named = inherited_[row];  // Free again once the table is extended.
    const int count = weights.shares_tokens ? own.source_length : 0;
    for (int i = 0; i < count; ++i) named[i] = slot_tokens_[table_[own.source_row][i]];
    weights.preview->choose(estimates, normed_[row], own, named, count, bonuses, weights.banned, tokens, scores);
  }

  void choose(const DragomanRow& own, int row, Bonuses bonuses, Logits& logits, int32_t* tokens, float* scores) {
    int32_t* history = inherited_[row];  // Free again once the table is extended.
    for (int i = 0; i <= own.position; ++i) history[i] = slot_tokens_[table_[own.row][i]];
    if (spec.screened) {
      // A bonus may sink the likeliest tokens, so the best are sought among the others.
      for (auto [token, value] : bonuses) logits.set(token, kNever);
      weights.output.refine(logits, normed_[row], own, history, int(weights.banned.size()));
      weights.output.make_exact(logits, normed_[row], bonuses);
    }
    const float shared = own.repetition_penalty != 1 ? weights.output.shared_part(normed_[row]) : 0;
    choose_candidates(logits, own, history, bonuses, shared, weights.banned, spec, tokens, scores);
  }

  Arena work_;  // For slots and scratch rows.
  const Stack encoder_, decoder_;
  const int width_, inner_;  // The stream's padded width, and all heads side by side.
  KeyValues encoder_cache_;
  std::vector<KeyValues> caches_;    // For each decoder layer: source and target tokens alike.
  Rows<int32_t> table_, inherited_;  // [rows, max_length] of slots.
  int32_t *slot_tokens_, *counting_;

  int rows_ = 0;  // Of the call in progress.
  std::vector<int> group_starts_;
  const Norm* pending_norm_ = nullptr;
  Rows<float> stream_, normed_, projected_, mixed_;
  Rows<float> logits_, estimates_;  // In the same memory.
  QuantizedRows quantized_;
};

}  // namespace dragoman
