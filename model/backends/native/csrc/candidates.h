// From one row of logits to its best few tokens, or a drawn one, by the rules that model/interface.py states.
#pragma once

#include <vector>

#include "interface.h"
#include "memory.h"
#include "sampling.h"

namespace dragoman {

// One row's bonuses.
struct Bonuses {
  const DragomanBonus *first = nullptr, *last = nullptr;

  const DragomanBonus* begin() const { return first; }
  const DragomanBonus* end() const { return last; }

  float of(int token) const {
    for (const DragomanBonus& bonus : *this)
      if (bonus.token == token) return bonus.value;
    return 0;
  }
};

// `history` holds the row's position + 1 tokens so far.
inline void penalize(Logits& logits, const DragomanRow& row, const int32_t* history, float offset) {
  for (int i = 0; i <= row.position; ++i) {
    if (std::find(history, history + i, history[i]) != history + i) continue;
    const float score = logits[history[i]] - offset;
    logits.set(history[i], (score < 0 ? score * row.repetition_penalty : score / row.repetition_penalty) + offset);
  }
}

inline void ban_repeats(Logits& logits, const DragomanRow& row, const int32_t* history) {
  const int length = row.position + 1, size = row.no_repeat_ngram_size;
  for (int start = 0; start + size <= length; ++start)
    if (std::equal(history + start, history + start + size - 1, history + length - size + 1))
      logits.set(history[start + size - 1], kNever);
}

inline void find_best(const Logits& logits, int count, int32_t* tokens, float* scores) {
  std::fill_n(tokens, count, 0);
  std::fill_n(scores, count, kNever);
  // Nothing below the count-th highest peak can be among the best.
  for (int stretch = 0; stretch < logits.stretches(); ++stretch) {
    float peak = logits.peak(stretch);
    if (!(peak > scores[count - 1])) continue;
    for (int rank = 0; rank < count; ++rank)
      if (peak > scores[rank]) std::swap(peak, scores[rank]);
  }
  const float least = scores[count - 1];
  std::fill_n(scores, count, kNever);
  for (int stretch = 0; stretch < logits.stretches(); ++stretch) {
    if (!(logits.peak(stretch) >= least)) continue;
    for (int token = stretch * Logits::kStretch; token < (stretch + 1) * Logits::kStretch; ++token) {
      if (!(logits[token] >= least && logits[token] > scores[count - 1])) continue;
      int rank = count - 1;
      for (; rank > 0 && logits[token] > scores[rank - 1]; --rank)
        tokens[rank] = tokens[rank - 1], scores[rank] = scores[rank - 1];
      tokens[rank] = token, scores[rank] = logits[token];
    }
  }
}

// The true logits are these plus `shared`. They are of no use afterwards.
inline void choose_candidates(Logits& logits, const DragomanRow& row, const int32_t* history, Bonuses bonuses,
                              float shared, const std::vector<int32_t>& banned, const DragomanSpec& spec,
                              int32_t* tokens, float* scores) {
  const bool has_beams = row.candidates > 1, penalized = row.repetition_penalty != 1, renormalize = spec.renormalize;
  float *unedited = nullptr, unedited_sum = 0;
  if (row.scored) {
    unedited = scratch<float>(spec.vocabulary), unedited_sum = logits.log_sum();
    std::copy_n(logits.stretch(0), spec.vocabulary, unedited);
  }
  // A beam's score is logit - offset. Where a later normalisation cancels the offset, it is skipped.
  float offset = has_beams && (penalized || !renormalize) ? logits.log_sum() : -shared;
  if (penalized) penalize(logits, row, history, offset);
  if (row.no_repeat_ngram_size) ban_repeats(logits, row, history);
  for (int32_t token : banned) logits.set(token, kNever);
  if (row.bans_end) logits.set(spec.end_token, kNever);
  if (has_beams && renormalize) offset = logits.log_sum();

  for (auto [token, value] : bonuses) logits.set(token, logits[token] + value);
  find_best(logits, row.candidates, tokens, scores);
  for (int i = 0; i < row.candidates; ++i)
    scores[i] = scores[i] > kNever ? scores[i] - bonuses.of(tokens[i]) - offset : kNever;
  if (row.temperature > 0) tokens[0] = Distribution(logits, row.temperature).draw(row);
  if (row.scored) scores[0] = unedited[tokens[0]] - unedited_sum;
}

}  // namespace dragoman
