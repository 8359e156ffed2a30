"""Muon (Jordan et al., 2024) for a network's hidden weights, and AdamW for its other parameters.

Muon's learning rate is on AdamW's scale. torch's Muon is not used: it takes no convolution kernels, and it
orthogonalises the matrices one by one, which on a GPU is a third of each step.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

MOMENTUM, WEIGHT_DECAY = 0.95, 0.06
ADAMW_UPDATE_RMS = 0.2
"""Muon's updates are scaled to this RMS, so that both optimizers can share a learning rate."""
NEWTON_SCHULZ_COEFFICIENTS, NEWTON_SCHULZ_ITERATIONS = (3.4445, -4.775, 2.0315), 5


class BatchedMuon(Optimizer):
    """Muon with one parameter group for each shape. A group's momentum is the state of its first parameter."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        parameters_by_shape = defaultdict(list)
        for parameter in parameters:
            parameters_by_shape[parameter.shape].append(parameter)
        super().__init__([{"params": group} for group in parameters_by_shape.values()], {"lr": learning_rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            parameters, learning_rate = group["params"], group["lr"]
            gradients = torch.stack([parameter.grad.flatten(1) for parameter in parameters])
            if not (state := self.state[parameters[0]]):
                state["momentum"] = torch.zeros_like(gradients)
            updates = _orthogonalize(gradients.lerp(state["momentum"].lerp_(gradients, 1 - MOMENTUM), MOMENTUM))
            step_size = ADAMW_UPDATE_RMS * learning_rate * max(updates.shape[1:]) ** 0.5
            torch._foreach_mul_(parameters, 1 - learning_rate * WEIGHT_DECAY)
            torch._foreach_add_(parameters, updates.reshape(-1, *parameters[0].shape).unbind(), alpha=-step_size)


def create_optimizers(
    network: nn.Module,
    learning_rate: float,
    adamw_prefixes: tuple[str, ...],
    *,
    muon_ranks: tuple[int, ...] = (2,),
    betas: tuple[float, float] = (0.9, 0.98),
) -> list[Optimizer]:
    """Return Muon for the trainable weights whose rank is in `muon_ranks`, and AdamW for all other parameters.

    Parameters whose names start with one of `adamw_prefixes` go to AdamW: Muon does not suit output layers.
    """
    muon_parameters, adamw_parameters = list[Tensor](), list[Tensor]()
    for name, parameter in network.named_parameters():
        is_hidden_weight = name.endswith("weight") and not name.startswith(adamw_prefixes)
        uses_muon = is_hidden_weight and parameter.requires_grad and parameter.ndim in muon_ranks
        (muon_parameters if uses_muon else adamw_parameters).append(parameter)
    return [
        BatchedMuon(muon_parameters, learning_rate),
        AdamW(adamw_parameters, learning_rate, betas, weight_decay=0.01, fused=True),
    ]


def _orthogonalize(matrices: Tensor) -> Tensor:
    """Approximate the nearest semi-orthogonal matrix to each of (matrix, row, column)."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT).mT.contiguous()
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(NEWTON_SCHULZ_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return torch.as_tensor(x, dtype=torch.float32)
