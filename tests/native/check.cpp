// Runs every kernel on awkward shapes and prints digests of the results, which every instruction
// set must match. It needs no Python, so it also runs under sanitizers and emulators.
#include <cstdio>
#include <cstdlib>
#include <random>

#include "interface.cpp"

namespace {

using namespace dragoman;

std::mt19937 chance(1);
uint64_t digest = 0;

std::vector<float> noise(size_t count, float scale, float mean = 0) {
  std::vector<float> values(count);
  for (float& value : values) value = mean + scale * (int(chance() % 2001) - 1000) / 1000;
  return values;
}

template <class T>
void absorb(const T* values, size_t count) {
  for (size_t i = 0; i < count * sizeof(T); ++i)
    digest = (digest ^ reinterpret_cast<const uint8_t*>(values)[i]) * 0x100000001b3;
}

void require(bool holds, const char* what) {
  if (!holds) std::printf("FAILED: %s\n", what), std::exit(1);
}

// Each row of inputs equals a row of weights, which is where the 16-bit sums come nearest to
// overflowing: flat, alternating, and with a few large values at all spacings.
void check_worst_cases(Packing packing) {
  constexpr int kOutputs = 77, kInputs = 384;
  std::vector<float> weights(kOutputs * kInputs);
  for (int i = 0; i < kOutputs * kInputs; ++i) {
    const int row = i / kInputs, k = i % kInputs, period = 1 << row % 8;
    const float sign = packing == Packing::kAlsoByInput ? 1 : (row % 3 == 0 ? -1 : row % 3 == 1 || k % 2 ? 1 : -1);
    weights[i] = (k + row / 8 * 7) % (2 * period) < 2 ? sign : 0;
  }
  Arena arena;
  Threads threads(3);
  Linear linear;
  linear.set(arena, threads, weights.data(), nullptr, kOutputs, kInputs, packing);
  QuantizedRows input(arena, kOutputs, kInputs);
  Rows<float> together(arena, kOutputs, kBlock), alone(arena, 1, kBlock);
  for (int row = 0; row < kOutputs; ++row) input.set(row, &weights[row * kInputs], linear.sizes());
  linear.apply(threads, input, kOutputs, together, Write::kReplace);
  for (int row = 0; row < kOutputs; ++row) {
    linear.apply(threads, input.from(row), 1, alone, Write::kReplace);  // Sparse rows go the sparse way.
    require(std::equal(alone[0], alone[0] + kOutputs, together[row]), "a row is the same alone and in a batch");
    const float* own = &weights[row * kInputs];
    const float exact = std::inner_product(own, own + kInputs, own, 0.0f);
    require(std::fabs(alone[0][row] - exact) <= 0.15f * exact, "a product is near the exact one");
    absorb(alone[0], kOutputs);
  }
}

// The few rows of one client have a kernel of their own for nibbles, whose sums must not overflow either.
void check_few_rows() {
  constexpr int kOutputs = 40, kInputs = 384, kRows = 7;
  Arena arena;
  Threads threads(2);
  for (float spread : {0.0f, 1.0f}) {
    const auto weights = noise(kOutputs * kInputs, spread, 0.5f), inputs = noise(kRows * kInputs, spread, 0.5f);
    Linear linear;
    linear.set(arena, threads, weights.data(), nullptr, kOutputs, kInputs, Packing::kNibbles);
    QuantizedRows input(arena, kRows, kInputs);
    Rows<float> all(arena, kRows, kBlock), few(arena, kRows, kBlock);
    for (int row = 0; row < kRows; ++row) input.set(row, &inputs[row * kInputs], linear.sizes());
    linear.apply(threads, input, kRows, all, Write::kReplace);
    for (int rows = 1; rows < kRows; ++rows) {
      linear.apply(threads, input, rows, few, Write::kReplace);
      require(std::equal(few[0], few[rows], all[0]), "a few rows are the same as in a batch");
    }
  }
}

void fill(void* model, const DragomanSpec& spec) {
  const int inner = spec.head_groups * spec.head_depth * 8, width = spec.width;
  auto floats = [&](const std::string& name, const std::vector<float>& values) {
    dragoman_set_floats(model, name.c_str(), values.data(), int(values.size()));
  };
  auto linear = [&](const std::string& name, int outputs, int inputs, float shift = 0) {
    const auto weights = noise(outputs * inputs, 1.7f / std::sqrt(float(inputs))), bias = noise(outputs, 0.1f, shift);
    dragoman_set_linear(model, name.c_str(), weights.data(), bias.data(), outputs, inputs);
  };
  auto norm = [&](const std::string& name) {
    floats(name + ".weight", noise(width, 0.2f, 1));
    if (!spec.rms_norm) floats(name + ".bias", noise(width, 0.1f));
  };
  for (const std::string stack : {"encoder", "decoder"}) {
    norm(stack + (spec.pre_norm ? ".final_norm" : ".embedding_norm"));
    if (spec.pre_norm) floats(stack + ".bias", noise((2 * spec.max_length - 1) * spec.head_groups * 8, 1));
    else floats(stack + ".positions", noise(spec.max_length * width, 1));
    for (const std::string& layer : {stack + ".layers.0.", stack + ".layers.1."}) {
      for (const char* sublayer : {"self_attention", "cross_attention", "feed_forward"})
        norm(layer + sublayer + ".norm");
      const bool is_recurrent = spec.recurrent_decoder && stack == "decoder";
      linear(layer + "self_attention.input", is_recurrent ? 2 * round_up(width, kBlock) : 3 * inner, width);
      linear(layer + "self_attention.output", width, inner);
      linear(layer + "cross_attention.input", inner, width), linear(layer + "cross_attention.output", width, inner);
      linear(layer + "memory", 2 * inner, width);
      linear(layer + "feed_forward.input", (spec.gated + 1) * 256, width, -1);  // ReLU leaves about a sixth.
      linear(layer + "feed_forward.output", width, 256);
    }
  }
  floats("output.bias", noise(spec.vocabulary, 0.5f));
  const auto table = noise(spec.vocabulary * width, 0.5f), mean = noise(width, 0.1f);
  dragoman_set_table(model, table.data(), mean.data(), spec.vocabulary, 1, 1, 1);
  const int32_t banned = spec.vocabulary - 1;
  dragoman_set_banned(model, &banned, 1);
}

// Gives the model a preview. Its factors are noise, as only its bits and its bounds are checked here.
void check_preview(void* model, const DragomanSpec& spec, int rank) {
  constexpr int kStates = 19;
  const auto mean = noise(spec.width, 0.1f), down = noise(rank * spec.width, 0.2f), up = noise(rank * spec.width, 0.2f);
  auto states = noise(kStates * spec.width, 1);
  std::vector<float> product(kStates * rank);
  dragoman_multiply(model, states.data(), down.data(), kStates, rank, spec.width, product.data());
  const float last = std::inner_product(states.end() - spec.width, states.end(), down.end() - spec.width, 0.0f);
  require(std::fabs(product.back() - last) < 1e-4, "a product of floats is right");
  absorb(product.data(), product.size());

  for (int i = 0; i < spec.width; ++i) states[i] *= 1e4f;  // Its estimates do not fit 16 bits.
  for (int own_rank : {1, 0, rank}) dragoman_set_preview(model, mean.data(), down.data(), up.data(), own_rank, 20);
  dragoman_set_preview_lift(model, 0.3f);
  for (int candidates : {1, 5}) {
    std::vector<int32_t> tokens(kStates * candidates);
    std::vector<float> scores(tokens.size());
    dragoman_try_preview(model, states.data(), kStates, tokens.data(), scores.data(), candidates);
    for (int32_t token : tokens) require(token >= 0 && token < spec.vocabulary, "previewed tokens exist");
    for (int row = 0; row < kStates; ++row)
      require(tokens[row * candidates] != spec.vocabulary - 1, "the preview keeps a ban");
    absorb(tokens.data(), tokens.size()), absorb(scores.data(), scores.size());
  }
}

// Fills every capacity to the brim: rows, slots, source tokens and positions.
void check_model(int variant) {
  constexpr int kRows = 41, kLength = 9, kWidth = 5;
  DragomanSpec spec{};
  spec.width = variant % 2 ? 44 : 136;
  spec.head_groups = 1 + variant % 2, spec.head_depth = 16 - 8 * (variant % 2), spec.head_parts = 1 << variant % 4;
  spec.encoder_layers = spec.decoder_layers = 2;
  spec.encoder_hidden = spec.decoder_hidden = 250;
  spec.vocabulary = variant == 3 ? 3 : variant == 0 ? 1555 : 333, spec.max_length = kLength;
  spec.pre_norm = spec.rms_norm = variant % 2 == 0, spec.activation = variant % 4, spec.gated = variant == 2;
  spec.recurrent_decoder = spec.starts_from_zeros = spec.has_alignment_head = variant == 4;
  if (spec.recurrent_decoder) spec.width = 128, spec.pre_norm = spec.rms_norm = false;  // As wide as its heads.
  spec.norm_epsilon = 1e-5f, spec.embedding_scale = 2, spec.output_scale = 0.7f;
  spec.renormalize = variant > 1, spec.narrow_cache = variant != 1, spec.screened = variant != 2;
  spec.rows = kRows + 2, spec.source_tokens = kLength + 1, spec.slots = spec.source_tokens + kRows * kLength;
  spec.threads = 1 + variant;
  void* model = dragoman_create(&spec);
  fill(model, spec);
  if (variant != 1) check_preview(model, spec, variant == 2 ? 130 : 21);

  const int32_t lengths[] = {kLength, 1}, source_rows[] = {kRows, kRows + 1};
  std::vector<int32_t> source(spec.source_tokens), slots(spec.source_tokens), tokens(kRows * kWidth);
  for (int32_t& token : source) token = chance() % spec.vocabulary;
  std::iota(slots.begin(), slots.end(), 0);
  std::vector<float> memory(spec.source_tokens * spec.width), scores(kRows * kWidth);
  dragoman_encode(model, source.data(), lengths, 2, memory.data());
  dragoman_attach(model, memory.data(), source.data(), slots.data(), lengths, source_rows, 2);
  absorb(memory.data(), memory.size());
  for (int position = 0, rows = kRows; position < kLength; ++position, rows -= position % 2 ? 0 : 10) {
    std::vector<DragomanRow> plan;
    for (int row = 0; row < rows; ++row) {
      // Neighbours share a source in runs of every length. Every third row has one candidate.
      const int source = row * row / 31 % 2, draws = row % 6 == 0;
      plan.push_back({tokens[row * kWidth], position, spec.slots - 1 - position * kRows - row, row,
                      int(chance() % (row % 4 ? rows : 1)), kRows + source, lengths[source], row % 3 ? kWidth : 1,
                      row % 4, row % 5 ? 1 : 0.7f + row % 2, row % 7 == 0, row % 9 == 0, row % 4 * 3,
                      draws * (0.1f + row), row % 12 ? 1 : 0.8f, float(chance() % 1000) / 1000});
    }
    // Every other step has bonuses: up to four a row, for tokens from the first to the last.
    std::vector<int32_t> starts{0};
    std::vector<DragomanBonus> bonuses;
    for (int row = 0; row < rows; ++row) {
      for (int i = 0; i < row % 5; ++i) bonuses.push_back({i * (spec.vocabulary - 1) / 3, row % 2 ? 5.0f : -1e4f});
      starts.push_back(int32_t(bonuses.size()));
    }
    dragoman_step(model, plan.data(), rows, position % 2 ? starts.data() : nullptr, bonuses.data(), tokens.data(),
                  scores.data(), kWidth);
    for (int32_t token : tokens) require(token >= 0 && token < spec.vocabulary, "tokens exist");
    for (float score : scores) require(!std::isnan(score), "scores are numbers");
    absorb(tokens.data(), tokens.size()), absorb(scores.data(), scores.size());
    std::vector<float> states(rows * spec.width);
    dragoman_read_states(model, states.data());
    absorb(states.data(), states.size());
  }
  std::vector<float> tally(kLength * kLength);
  dragoman_attention(model, memory.data(), kLength, source.data(), kLength, 2, tally.data());
  absorb(tally.data(), tally.size());
  const DragomanTarget targets[] = {{1, kLength}, {kLength, 1}};
  std::vector<int32_t> next(source.rbegin(), source.rend());
  next[1] = -1;
  for (int rough : {0, 1}) {
    dragoman_score(model, memory.data(), source.data(), source.data(), next.data(), targets, 2, rough, scores.data());
    absorb(scores.data(), next.size());
  }
  dragoman_destroy(model);
}

void check_functions() {
  for (float x = -30; x < 30; x += 0.0137f) {
    const Floats v = Floats{} + x;
    require(std::fabs(exponential(v)[0] / std::exp(x) - 1) < 1e-5, "exponential");
    require(std::fabs(rough_exponential(v)[0] / std::exp(x) - 1) < 0.04, "rough exponential");
    require(std::fabs(logarithm(std::exp(x)) - x) < 1e-5, "logarithm");
    require(std::fabs(activate(v, kSilu)[0] - x / (1 + std::exp(-x))) < 1e-4, "SiLU");
    require(std::fabs(activate(v, kGelu)[0] - x / 2 * (1 + std::erf(x / std::sqrt(2)))) < 1e-5, "GELU");
    const double inner = std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
    require(std::fabs(activate(v, kGeluTanh)[0] - x / 2 * (1 + std::tanh(inner))) < 1e-5, "GELU's tanh form");
  }
}

}  // namespace

int main() {
  check_functions();
  check_few_rows();
  for (Packing packing : {Packing::kBytes, Packing::kAlsoByInput, Packing::kNibbles}) {
    check_worst_cases(packing);
    std::printf("product %llx\n", static_cast<unsigned long long>(digest));
  }
  for (int variant = 0; variant < 5; ++variant) {
    check_model(variant);
    std::printf("model %llx\n", static_cast<unsigned long long>(digest));
  }
}
