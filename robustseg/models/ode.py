"""A block whose output is the solution of an ODE at t = 1."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn
from torchdiffeq import odeint, odeint_adjoint

from robustseg.models.layers import conv
from robustseg.models.solvers import RULES, solve
from robustseg.settings.network import NetworkSettings, SolverName

TOLERANCE = 1e-3
"""Of the adaptive solvers: the one that neural ODEs on images usually take."""
STAND_IN_STEPS = 4
MOMENTUM = 0.1
Model = TypeVar("Model", bound=nn.Module)


class OdeBlock(nn.Module):
    """Trains through torchdiffeq, and in use takes fixed steps.

    Steps that depend on the data cannot be exported, and would tie each pixel to the rest of its block and batch.
    """

    def __init__(self, field: nn.Module, settings: NetworkSettings) -> None:
        super().__init__()
        self.field, self.settings = field, settings
        self.solver: SolverName = settings.solver if settings.solver in RULES else "rk4"
        self.steps = settings.solver_steps * (1 if settings.solver in RULES else STAND_IN_STEPS)
        self.evaluations = self.steps * RULES[self.solver].evaluations

    def forward(self, z: Tensor) -> Tensor:
        if not self.training:
            return solve(self.field, z, self.solver, self.steps)
        integrate = odeint_adjoint if self.settings.adjoint else odeint
        times = torch.linspace(0, 1, self.settings.solver_steps + 1, dtype=z.dtype, device=z.device)
        method = self.settings.solver
        return integrate(
            self.field, z, times, rtol=TOLERANCE, atol=TOLERANCE, method=method, options=_options(method, times)
        )[-1]


def _options(solver: SolverName, times: Tensor) -> dict[str, object]:
    if solver in RULES:
        return {}
    # At its default order of 12, Adams-Bashforth is unstable. Adaptive solvers take at least the steps asked for.
    return {"max_order": 4} if solver.endswith("adams") else {"step_t": times[1:]}


def with_finer_steps(model: Model, factor: int = 4) -> Model | None:
    """A copy that in eval mode solves each of its ODEs in `factor` times the steps. None if it has no ODE."""
    finer = copy.deepcopy(model)
    blocks = [module for module in finer.modules() if isinstance(module, OdeBlock)]
    for block in blocks:
        block.steps *= factor
    return finer if blocks else None


class ConvField(nn.Module):
    """f(t, z) = ReLU(BatchNorm(conv(z))).

    The solver's stages see different distributions, so each keeps its own running statistics; with one shared set,
    the block would compute one function in training and another in use. The affine weights are shared.
    """

    def __init__(self, channels: int, settings: NetworkSettings, dilation: int = 1) -> None:
        super().__init__()
        self.conv = conv(channels, channels, 3, dilation=dilation)
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.adjoint = settings.adjoint
        # No fixed rule has its stages closer than a third of a step.
        stages = 3 * settings.solver_steps + 1 if settings.ode_norm == "per_stage" else 1
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels, affine=False) for _ in range(stages))

    def forward(self, t: Tensor | float, z: Tensor) -> Tensor:
        # An adaptive solver may step beyond either end. The nudge settles the tie at the middle of a step.
        time = min(max(t.item() if isinstance(t, Tensor) else t, 0.0), 1.0)
        norm = self.norms[round(time * (len(self.norms) - 1) + 1e-3)]
        assert isinstance(norm, nn.BatchNorm2d)
        statistics = norm.running_mean, norm.running_var
        # The adjoint turns gradients on only for its backward solve, whose states the block never meets in use.
        momentum = 0.0 if self.adjoint and torch.is_grad_enabled() else MOMENTUM
        return nn.functional.batch_norm(
            self.conv(z), *statistics, self.weight, self.bias, self.training, momentum
        ).relu()
