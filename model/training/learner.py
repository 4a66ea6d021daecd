"""The model with its optimizer and loss: one step of learning, and a checkpoint's state."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from dragoman.model.backends.pytorch.devices import choose_dtype
from dragoman.model.families.configured import ConfiguredCheckpoint
from dragoman.model.spec import Floats, Spec, Weights
from dragoman.model.storage import open_tensors
from dragoman.model.training.batches import Example, as_tensors, count_labels
from dragoman.model.training.process_group import ProcessGroup
from dragoman.model.training.recipe import Recipe
from dragoman.model.training.start import arrays_of
from dragoman.model.transformer import Transformer

Precision: TypeAlias = Literal["auto", "float32", "bfloat16", "float16"]
MOMENTS = ("step", "exp_avg", "exp_avg_sq")


def product_dtype(spec: Spec, device: torch.device, precision: Precision) -> torch.dtype:
    """Chooses the precision of matrix products. Weights, norms and the loss stay in float32."""
    if precision == "auto" and device.type == "cuda":
        if torch.cuda.get_device_capability(device) >= (8, 0):
            return torch.bfloat16  # It needs no scaling of the loss.
    elif precision == "auto":
        # Without instructions for it, bfloat16 is slower.
        flags = Path("/proc/cpuinfo")
        if flags.exists() and "amx_bf16" in flags.read_text():
            return torch.bfloat16
    return choose_dtype(spec, device, precision)


class Learner:
    """Trains a model's weights with Adam, in one process or in step with others."""

    def __init__(
        self,
        checkpoint: ConfiguredCheckpoint,
        recipe: Recipe,
        processes: ProcessGroup,
        precision: Precision,
    ) -> None:
        self._recipe, self._processes = recipe, processes
        self.dtype = product_dtype(checkpoint.spec, processes.device, precision)
        self.model = model = Transformer.load(
            checkpoint.spec, checkpoint.read_weights(), processes.device
        )
        model.set_dropout(recipe.dropout)
        # A weight that the family does not store must stay zero.
        sources = checkpoint.weight_sources(open_tensors(checkpoint.folder))
        self._weights = {name: w for name, w in model.named_parameters() if sources[name]}
        for weight in self._weights.values():
            weight.requires_grad_()
        self._optimizer = torch.optim.Adam(
            self._weights.values(), betas=(0.9, recipe.beta2), eps=1e-9, fused=True
        )
        self._scaler = torch.amp.GradScaler(
            processes.device.type, enabled=self.dtype == torch.float16
        )
        self._shared = DistributedDataParallel(model) if processes.size > 1 else None

    def step(self, batches: Sequence[Sequence[Example]], rate: float) -> float:
        """Learns from the whole group's batches, and returns this process's sum of losses."""
        processes, shared = self._processes, self._shared
        # The group's gradients are averaged, and the result is to be the mean over all labels.
        weight = processes.size / sum(map(count_labels, batches))
        own = batches[processes.rank :: processes.size]
        total = torch.zeros((), device=processes.device)
        self.model.train()
        # One that is left without a batch must still take part.
        for number, batch in enumerate(own or batches[:1], 1):
            with shared.no_sync() if shared and number < len(own) else nullcontext():
                loss = self._loss(shared or self.model, batch, self._recipe.label_smoothing)
                self._scaler.scale(loss * (weight if own else 0)).backward()
            total += loss.detach() * bool(own)
        self._scaler.unscale_(self._optimizer)
        nn.utils.clip_grad_norm_(self._weights.values(), 1.0, foreach=True)
        self._optimizer.param_groups[0]["lr"] = rate
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        return total.item()

    @torch.no_grad()
    def mean_loss(self, batches: Sequence[Sequence[Example]]) -> float:
        """Returns the mean loss of a token, without smoothing or dropout."""
        self.model.eval()
        total = sum(self._loss(self.model, batch, 0.0).item() for batch in batches)
        return total / sum(map(count_labels, batches))

    def state(self) -> dict[str, Floats]:
        """Returns the weights and Adam's moments, as `restore` takes them."""
        moments = {
            f"{kind}/{name}": value.cpu().numpy()
            for name, weight in self._weights.items()
            for kind, value in self._optimizer.state[weight].items()
        }
        return arrays_of(self.model) | moments

    @torch.no_grad()
    def restore(self, state: Weights) -> None:
        for name, weight in self._weights.items():
            weight.copy_(torch.tensor(state[name]()))
            self._optimizer.state[weight] = {
                kind: torch.tensor(read(), device=weight.device)
                for kind in MOMENTS
                if (read := state.get(f"{kind}/{name}"))
            }

    def _loss(self, model: nn.Module, batch: Sequence[Example], smoothing: float) -> Tensor:
        device = self._processes.device
        *inputs, labels = as_tensors(batch, device)
        with torch.autocast(device.type, self.dtype, enabled=self.dtype != torch.float32):
            logits = model(*inputs)
        return smoothed_loss(logits.float(), labels, smoothing)


def smoothed_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Returns the label-smoothed cross-entropy, summed over the labels."""
    loss: Tensor = _SmoothedLoss.apply(logits, labels, smoothing)  # type: ignore[no-untyped-call]
    return loss


class _SmoothedLoss(torch.autograd.Function):
    """Computes `functional.cross_entropy` with a gradient that needs no further memory.

    PyTorch's takes four more arrays of the logits' size. This one is the probabilities less the
    smoothed labels, computed in place.
    """

    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        scores = logits.log_softmax(1)  # [N, vocabulary]
        right = scores.gather(1, labels[:, None]).sum()
        context.scores, context.labels, context.smoothing = scores, labels, smoothing
        return -(1 - smoothing) * right - smoothing * scores.mean(1).sum()

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor, None, None]:
        labels, smoothing = context.labels, context.smoothing
        gradient = context.scores.exp_().sub_(smoothing / context.scores.shape[1])
        gradient[torch.arange(len(labels), device=labels.device), labels] -= 1 - smoothing
        return gradient.mul_(outer[0]), None, None
