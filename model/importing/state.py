"""A state dict, and what its names and shapes tell."""

import pickle
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch

from dragoman.model.errors import ModelError
from dragoman.model.spec import STACKS, Floats, StackName
from dragoman.model.storage import open_file, reading

ATTENTION = "layers.0.self_attn.in_proj_weight"
# Our sublayers' parts, as `torch.nn.Transformer` calls them.
PARTS = {
    "self_attention.input.": "self_attn.in_proj_",
    "self_attention.output.": "self_attn.out_proj.",
    "self_attention.norm.": "norm1.",
    "feed_forward.input.": "linear1.",
    "feed_forward.output.": "linear2.",
}
OWN_PARTS = {
    "encoder": {"feed_forward.norm.": "norm2."},
    "decoder": {
        "cross_attention.input.": "multihead_attn.in_proj_",  # Its first third,
        "memory.": "multihead_attn.in_proj_",  # and the rest.
        "cross_attention.output.": "multihead_attn.out_proj.",
        "cross_attention.norm.": "norm2.",
        "feed_forward.norm.": "norm3.",
    },
}


class State:
    """A state dict's tensors, with its encoder and decoder found among their names."""

    def __init__(self, path: Path) -> None:
        self.tensors = tensors = _read(path)
        found = [name.removesuffix(ATTENTION) for name in tensors if name.endswith(ATTENTION)]
        decoders = [p for p in found if f"{p}layers.0.multihead_attn.in_proj_weight" in tensors]
        if (len(found), len(decoders)) != (2, 1):
            raise ModelError(
                f"{path} does not hold one encoder and one decoder of torch.nn.Transformer: "
                f"{len(found)} of its names end in {ATTENTION}."
            )
        [encoder] = set(found) - set(decoders)
        self.prefixes = {"encoder": encoder, "decoder": decoders[0]}
        self.width = tensors[encoder + ATTENTION].shape[1]
        norms = {f"{prefix}norm.weight" in tensors for prefix in found}
        if len(norms) > 1:
            raise ModelError("Only one of the two stacks ends in a norm, which is not supported.")
        self.final_norm = norms.pop()
        self.stacks = {name: theirs for stack in STACKS for name, theirs in self._names(stack)}
        # What surrounds the stacks: embeddings, positions, the output layer.
        self.others = {n: t.shape for n, t in tensors.items() if n not in self.stacks.values()}

    def layers(self, stack: StackName) -> int:
        pattern = re.compile(rf"{re.escape(self.prefixes[stack])}layers\.\d+\.linear1\.weight")
        return sum(bool(pattern.fullmatch(name)) for name in self.tensors)

    def hidden(self, stack: StackName) -> int:
        return len(self.tensors[f"{self.prefixes[stack]}layers.0.linear1.weight"])

    def _names(self, stack: StackName) -> Iterator[tuple[str, str]]:
        """Yields our name and theirs for each weight of a stack."""
        prefix = self.prefixes[stack]
        for kind in ("weight", "bias"):
            if self.final_norm:
                yield f"{stack}.final_norm.{kind}", f"{prefix}norm.{kind}"
            for layer in (f"layers.{index}." for index in range(self.layers(stack))):
                for ours, theirs in (PARTS | OWN_PARTS[stack]).items():
                    yield f"{stack}.{layer}{ours}{kind}", f"{prefix}{layer}{theirs}{kind}"


def _read(path: Path) -> dict[str, Floats]:
    if path.suffix == ".safetensors":
        return {name: read() for name, read in open_file(path).items()}
    with reading(path):
        try:
            saved = torch.load(path, "cpu", weights_only=True)
        except pickle.UnpicklingError:
            saved = None
    if not isinstance(saved, Mapping):
        raise ModelError(
            f"{path} is not a plain state dict, and no code in it is run; make one with "
            "torch.save(model.state_dict(), FILE)."
        )
    # A training checkpoint has it beside the optimizer's state.
    inner = {
        key: value
        for key, value in saved.items()
        if isinstance(value, Mapping) and any(str(name).endswith(ATTENTION) for name in value)
    }
    if len(inner) > 1:
        raise ModelError(f"{path} holds several models ({', '.join(inner)}); save one by itself.")
    state = next(iter(inner.values()), saved)
    return {n: t.detach().float().numpy() for n, t in state.items() if isinstance(t, torch.Tensor)}
