"""Muon for the convolutions that mix channels, AdamW for every other parameter, and the moving average of weights."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_MUON_MOMENTUM = 0.9
_MUON_MIN_CHANNELS = 32


class Muon(torch.optim.Optimizer):
    """PyTorch's own Muon accepts only matrices, and computes in bfloat16, which most CPUs emulate slowly."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights_by_shape = defaultdict(list)
            for weight in group["params"]:
                weights_by_shape[weight.shape].append(weight)
            for weights in weights_by_shape.values():
                directions = _orthogonalize(torch.stack([self._apply_momentum(weight) for weight in weights]))
                # This scale matches the norm of AdamW's update.
                updates = directions * (group["lr"] * 0.2 * max(directions.shape[1:]) ** 0.5)
                decay = 1 - group["lr"] * group["weight_decay"]
                for weight, update in zip(weights, updates, strict=True):
                    weight.mul_(decay).sub_(update.reshape(weight.shape))

    def _apply_momentum(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        state = self.state[weight]
        if not state:
            state["velocity"] = torch.zeros_like(weight)
        state["velocity"].lerp_(weight.grad, 1 - _MUON_MOMENTUM)
        return weight.grad.lerp(state["velocity"], _MUON_MOMENTUM).flatten(1)


def make_optimizers(
    rate_factors: Mapping[nn.Parameter, float], weight_decay: float, *, use_muon: bool
) -> list[torch.optim.Optimizer]:
    """Optimize the trainable keys of `rate_factors`, each at its value times the rate given to `set_learning_rate`.

    Rates are tensors, so that a step can be captured in a CUDA graph.
    """
    device = next(iter(rate_factors)).device
    members = defaultdict(list)
    for parameter, factor in rate_factors.items():
        if parameter.requires_grad:
            is_muon = use_muon and parameter.dim() == 4 and min(parameter.shape[:2]) >= _MUON_MIN_CHANNELS
            is_decayed = parameter.dim() > 1 and len(parameter) > 1  # not biases, norms or position embeddings
            members[is_muon, factor, weight_decay if is_decayed else 0.0].append(parameter)
    groups = defaultdict(list)
    for (is_muon, factor, decay), parameters in members.items():
        rate = torch.zeros((), device=device)
        groups[is_muon].append({"params": parameters, "lr": rate, "factor": factor, "weight_decay": decay})
    adamw = torch.optim.AdamW(groups[False], betas=(0.9, 0.99), fused=True, capturable=device.type == "cuda")
    return [adamw, Muon(groups[True], {})] if use_muon else [adamw]


def set_learning_rate(optimizers: Iterable[torch.optim.Optimizer], rate: float) -> None:
    """Set the base rate of optimizers that `make_optimizers` returned."""
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"].fill_(rate * group["factor"])


class WeightAverage:
    """Keeps `average` an exponential moving average of `network`, which has the same architecture."""

    def __init__(self, average: nn.Module, network: nn.Module) -> None:
        self._average_tensors = _get_float_tensors(average)
        self._current_tensors = _get_float_tensors(network)

    def update(self, step_count: int) -> None:
        """Average over about the last twentieth of `step_count` steps, and at most 1,000."""
        weight = min(1, max(1e-3, 20 / step_count))
        torch._foreach_lerp_(self._average_tensors, self._current_tensors, weight)


def _get_float_tensors(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]


def _orthogonalize(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
