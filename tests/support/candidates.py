"""Sets the fused choice of candidates beside the plain one, on awkward logits."""

from dataclasses import replace

import torch

from dragoman.model.backends.pytorch.fused import FusedKernels
from dragoman.model.backends.pytorch.kernels import LOGIT_CHUNK, AttendedSlots, Kernels, RowSettings


def assert_same_candidates(checkpoint, device, rows, vocabulary):
    torch.manual_seed(0)
    spec, length = replace(checkpoint.spec, target_vocabulary=vocabulary), 24
    rules = checkpoint.rules
    with torch.device(device):
        numbers, bias = torch.arange(rows), torch.randn(vocabulary)
        logits = 2 * torch.randn(rows, vocabulary + -vocabulary % LOGIT_CHUNK)
        # The history repeats a few strong tokens from all over the vocabulary, a banned one too.
        strong = torch.tensor([*rules.banned, rules.end, 5, LOGIT_CHUNK + 1, vocabulary - 1])
        logits[:, strong] += 9
        logits[:, vocabulary:] = 99
        slot_tokens = strong[torch.randint(len(strong), (rows * length,))]
        table, positions = torch.randperm(rows * length).int(), torch.randint(length, (rows,))
        keys = AttendedSlots(table, numbers * length, positions + 1, positions, None, length)
        counts = torch.tensor([1, 5, 9])[numbers % 3]
        penalties = torch.tensor([1, 1.7, 1, 0.6, 1])[numbers % 5]
        settings = RowSettings(
            counts, numbers % 4, penalties, numbers % 7 // 4, 3, any_penalty=True
        )
        fused, plain = (
            kind(spec, rules, bias, 9).choose(logits.clone(), settings, keys, slot_tokens)
            for kind in (FusedKernels, Kernels)
        )
        wanted = torch.arange(9) < counts[:, None]
        scored = wanted & (counts[:, None] > 1)
        fused_scores, plain_scores = (r[:, 1][scored].view(torch.float32) for r in (fused, plain))
        torch.testing.assert_close(fused_scores, plain_scores, atol=1e-4, rtol=0)
        assert fused[:, 0][wanted].tolist() == plain[:, 0][wanted].tolist()

        # An overflow anywhere in a row makes its first score NaN, and leaves other rows alone.
        logits[0::3, 7], logits[1::3, vocabulary - 2] = torch.nan, torch.inf
        settings = settings._replace(candidates=counts[numbers // 3])
        for kind in (FusedKernels, Kernels):
            best = kind(spec, rules, bias, 9).choose(logits.clone(), settings, keys, slot_tokens)
            assert best[:, 1, 0].view(torch.float32).isnan().tolist() == (numbers % 3 < 2).tolist()
            assert 0 <= best[:, 0, 0].min() <= best[:, 0, 0].max() < vocabulary
