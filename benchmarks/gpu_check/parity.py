"""Sets a back end's answers beside the plain forward pass, in float32 on the CPU.

The reference is fed the back end's own tokens, so a near tie cannot grow into a large difference.
"""

from collections import defaultdict

import numpy as np
import torch

from benchmarks.gpu_check.running import answer, query_for
from benchmarks.gpu_check.shapes import RULES
from dragoman.model.backends.options import BackendOptions
from dragoman.model.backends.pytorch.loading import load_torch_backend
from dragoman.model.spec import SearchOptions

TOP_K = 5
SEARCHES = {
    "Greedy": SearchOptions(),
    "Beam 4": SearchOptions(beam_size=4),
    "Sampling": SearchOptions(temperature=1.0, top_k=TOP_K),
}
# For each measure's mean. A wrong kernel is off by whole units of log-probability.
LIMITS = {"float32": 0.001, "float16": 0.03, "bfloat16": 0.2}


class Reference:
    def __init__(self, model):
        options = BackendOptions(device="cpu", precision="float32", max_batch_rows=16)
        self._backend = load_torch_backend(model.spec, RULES, model.weights, options)

    @torch.inference_mode()
    def force(self, source, tokens):
        """Returns log-probabilities [tokens, vocabulary] and cross-attention [tokens, source]."""
        inputs, plain = np.array([RULES.start, *tokens[:-1]], np.int32), self._backend.forward.model
        padding = torch.zeros(1, len(source), dtype=torch.bool)
        memory = plain.encode(torch.tensor(source)[None], padding)
        logits = plain.decode(torch.tensor(inputs)[None], memory, padding)[0]
        return logits.log_softmax(1).numpy(), self._backend.attention([memory[0]], [inputs])[0]


def errors(model, backend, reference):
    """Returns the back end's errors against the reference, by measure.

    All kinds of search share one batch.
    """
    kinds = [*SEARCHES] * model.checked_sentences
    sources = model.sources(len(kinds))
    queries = [
        query_for(source, model.target_tokens, SEARCHES[kind], scored=True, aligned=True, seed=0)
        for kind, source in zip(kinds, sources, strict=True)
    ]
    searched = answer(model, backend, queries)
    to_score = [a._replace(targets=[b.tokens]) for a, b in zip(queries, searched, strict=True)]
    scored = answer(model, backend, to_score)

    found = defaultdict(list)
    for kind, source, update, again in zip(kinds, sources, searched, scored, strict=True):
        distributions, attention = reference.force(source, update.tokens)
        expected = distributions[np.arange(len(update.tokens)), update.tokens]
        found[f"{kind}, log-probability"] += [*abs(update.log_probabilities - expected)]
        distributions[:, RULES.banned] = -np.inf
        if rank := {"Greedy": 1, "Sampling": TOP_K}.get(kind):
            least = np.partition(distributions, -rank, axis=1)[:, -rank]
            found[f"{kind}, shortfall from the best {rank}"] += [*np.maximum(least - expected, 0)]
        found["Scoring, log-probability"] += [*abs(again.outcome.scores[0] - expected)]
        found["Alignment, weight of a token"] += [
            *abs(update.outcome.alignments[0] - attention).sum(1)
        ]
    return {name: np.array(values) for name, values in sorted(found.items())}
