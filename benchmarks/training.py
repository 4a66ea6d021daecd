"""Seconds for an epoch of the small preset, beside the same shape in stock transformers.

Both get the same tokens. The peer is timed on our batches, and on the shuffled batches of as many
sentences that its `Trainer` would make.
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import torch
import transformers

from benchmarks import common
from dragoman.model.training.batches import as_tensors, count_labels, make_batches
from dragoman.model.training.process_group import join_process_group
from dragoman.service.cli.training_setup import TrainingRequest, prepare


def stock_step(spec, recipe, device):
    sizes = {"attention_heads": spec.heads, "ffn_dim": recipe.hidden, "layers": recipe.layers}
    config = transformers.MarianConfig(
        vocab_size=spec.source_vocabulary,
        decoder_vocab_size=spec.target_vocabulary,
        share_encoder_decoder_embeddings=False,
        d_model=spec.width,
        max_position_embeddings=spec.max_length,
        dropout=recipe.dropout,
        pad_token_id=0,
        decoder_start_token_id=2,
        **{f"{s}_{key}": v for s in ("encoder", "decoder") for key, v in sizes.items()},
    )
    model = transformers.MarianMTModel(config).to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step(batch):
        source, padding, target, wanted, right = as_tensors(batch, device)
        labels = torch.full_like(target, -100).flatten().index_put_([wanted], right)
        logits = model(source, ~padding, decoder_input_ids=target, use_cache=False).logits
        torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), labels, label_smoothing=recipe.label_smoothing
        ).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--pair", default="en:zh")
    parser.add_argument("--steps", type=int, default=12, help="in each round")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, join_process_group("cpu", None) as processes:
        languages = tuple(arguments.pair.split(":"))
        request = TrainingRequest(data=[arguments.data], languages=languages, output=Path(folder))
        run, recipe = prepare(request, processes, print), request.recipe()
    ours, examples = make_batches(run.examples, recipe.batch_tokens, [0]), list(run.examples)
    random.Random(0).shuffle(examples)
    shuffled = [examples[first :: len(ours)] for first in range(len(ours))]
    peer = stock_step(run.learner.model.spec, recipe, processes.device)
    sides = {
        "Dragoman": (lambda batch: run.learner.step([batch], 1e-3), ours),
        "transformers, our batches": (peer, ours),
        "transformers, shuffled batches": (peer, shuffled),
    }
    seconds = {name: [] for name in sides}
    for turn in range(arguments.rounds):
        for name, (step, batches) in sides.items():
            some = batches[turn * arguments.steps :][: arguments.steps]
            step(some[0])
            began = time.perf_counter()
            for batch in some:
                step(batch)
            share = sum(map(count_labels, some)) / count_labels(examples)
            seconds[name].append((time.perf_counter() - began) / share)
    rows = []
    for name, own in seconds.items():
        ratios = [a / b for a, b in zip(own, seconds["Dragoman"], strict=True)]
        spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        rows.append([name, round(statistics.mean(own)), spread])
    common.print_table(["", "Seconds an epoch", "Against ours"], rows)


if __name__ == "__main__":
    main()
