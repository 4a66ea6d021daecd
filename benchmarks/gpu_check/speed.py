"""Times the engine in this process, with no HTTP."""

import statistics
import time
from collections import defaultdict
from dataclasses import replace

import torch

from benchmarks.gpu_check.running import answer, engine_with, query_for, take_report
from dragoman.model.spec import SearchOptions

BEAMS = 4
PEER_BATCH = 256


class TimedBackend:
    """Notes how long each call is in the back end, by the method's name."""

    def __init__(self, backend):
        self._backend = backend
        self.seconds = defaultdict(list)

    def __getattr__(self, name):
        found = getattr(self._backend, name)
        return self._timed(name, found) if callable(found) else found

    def launch(self, plan, bonuses=None):
        return self._timed("waiting", self._timed("launch", self._backend.launch)(plan, bonuses))

    def _timed(self, name, function):
        def timed(*arguments):
            began = time.perf_counter()
            result = function(*arguments)
            self.seconds[name].append(time.perf_counter() - began)
            return result

        return timed


def step_milliseconds(model, backend, rows):
    """Returns the rows, and the device's and the host's median time for a greedy step of them."""
    timed, limit = TimedBackend(backend), min(120, model.spec.max_length - 1)
    timed.capacity = replace(backend.capacity, lanes=1)  # So that the two take turns.
    engine = engine_with(model, timed, [query_for(one, limit) for one in model.sources(rows)])
    while take_report(engine).waiting:
        engine.step()
    on_device, on_host = [], []
    for _ in range(model.timed_steps):
        began = time.perf_counter()
        engine.step()
        seconds = time.perf_counter() - began
        rows_run = take_report(engine).steps[-1].rows
        on_device.append(timed.seconds["launch"][-1] + timed.seconds["waiting"][-1])
        on_host.append(seconds - on_device[-1])
    engine.close()
    return rows_run, 1000 * statistics.median(on_device), 1000 * statistics.median(on_host)


def our_rate(model, backend, sentences, beams):
    """Returns the target tokens a second for so many sentences at once."""
    options = SearchOptions(beam_size=beams)
    queries = [query_for(one, model.target_tokens, options) for one in model.sources(sentences)]
    began = time.perf_counter()
    updates = answer(model, backend, queries)
    return sum(len(update.tokens) for update in updates) / (time.perf_counter() - began)


def transformers_rates(model, device, dtype):
    """Returns the peer's tokens a second: for one greedy sentence, and for a batch with beams."""
    import transformers

    spec = model.spec
    sizes = {
        "attention_heads": spec.heads,
        "ffn_dim": spec.encoder_hidden,
        "layers": spec.encoder_layers,
    }
    config = transformers.MarianConfig(
        vocab_size=spec.target_vocabulary,
        d_model=spec.width,
        pad_token_id=1,
        decoder_start_token_id=1,
        **{
            f"{stack}_{key}": size
            for stack in ("encoder", "decoder")
            for key, size in sizes.items()
        },
    )
    peer = transformers.MarianMTModel(config).to(device, dtype).eval()

    def rate(sentences, beams):
        inputs = torch.randint(2, spec.source_vocabulary, (sentences, model.source_tokens))
        lengths = dict.fromkeys(("min_new_tokens", "max_new_tokens"), model.target_tokens)
        began = time.perf_counter()
        peer.generate(inputs.to(device), num_beams=beams, **lengths).cpu()
        return sentences * model.target_tokens / (time.perf_counter() - began)

    # The best of two, as the first call sets things up.
    loads = (1, 1), (min(PEER_BATCH, model.bulk_sentences), BEAMS)
    return [max(rate(*load), rate(*load)) for load in loads]
