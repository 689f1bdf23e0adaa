import math
from typing import get_args

import pytest
import torch
from torch import nn
from torchdiffeq import odeint

from robustseg.models.necks import NECKS
from robustseg.models.ode import ConvField, OdeBlock, with_finer_steps
from robustseg.models.solvers import RULES, solve
from robustseg.settings.network import NetworkSettings, SolverName


class Riccati(nn.Module):
    """z' = -2 t z^2, whose solution is 1 / (1 / z(0) + t^2). A linear field could not tell the tableaux apart."""

    def forward(self, t, z):
        return -2 * t * z**2


def riccati_error(end, start):
    return (end - 1 / (1 / start + 1)).abs().max().item()


START = torch.tensor([0.3, 0.6, 1.0], dtype=torch.float64)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(("solver", "order"), [("euler", 1), ("midpoint", 2), ("heun2", 2), ("heun3", 3), ("rk4", 4)])
def test_order_of_convergence(solver, order):
    coarse, fine = (riccati_error(solve(Riccati(), START, solver, steps), START) for steps in (64, 128))
    assert math.log2(coarse / fine) == pytest.approx(order, abs=0.15)


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("solver", RULES)
def test_unrolled_steps_equal_torchdiffeq_in_values_and_gradients(solver, steps):
    field = ConvField(3, NetworkSettings(solver_steps=steps)).double().eval()
    for norm in field.norms:
        norm.running_mean.normal_()
    z = torch.randn(2, 3, 5, 5, dtype=torch.float64, requires_grad=True)
    ours = solve(field, z, solver, steps)
    theirs = odeint(field, z, torch.linspace(0, 1, steps + 1, dtype=z.dtype), method=solver)[-1]
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(end.square().sum(), [z, *field.parameters()]) for end in (ours, theirs))
    )


@pytest.mark.parametrize("solver", get_args(SolverName))
def test_every_solver_solves_the_same_ode_in_training_and_in_use(solver):
    block = OdeBlock(Riccati(), NetworkSettings(solver=solver, solver_steps=16))
    assert riccati_error(block.train()(START), START) < 0.01
    assert riccati_error(block.eval()(START), START) < 0.01


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("neck", "channels"), [("node_conv", 2), ("node_conv", 65), ("node_aspp", 4), ("node_se", 4)])
def test_gradients_match_finite_differences(neck, channels, training):
    block = NECKS[neck](channels, 1, NetworkSettings(aspp_rates=(1, 2))).double().train(training)
    names = [name for name, _ in block.named_parameters()]
    weights = [(0.3 * torch.randn_like(weight)).requires_grad_() for weight in block.parameters()]
    z = torch.randn(2, channels, 3, 3, dtype=torch.float64, requires_grad=True)

    def run(z, *weights):
        return torch.func.functional_call(block, dict(zip(names, weights, strict=True)), (z, torch.ones(2, 1, 3, 3)))

    assert torch.autograd.gradcheck(run, (z, *weights), eps=1e-7, fast_mode=True)


def test_the_adjoint_gives_the_gradient_of_the_unrolled_steps():
    field, z = ConvField(2, NetworkSettings()).double(), torch.randn(2, 2, 4, 4, dtype=torch.float64)
    blocks = (OdeBlock(field, NetworkSettings(solver_steps=16, adjoint=adjoint)) for adjoint in (False, True))
    unrolled, adjoint = (torch.autograd.grad(block(z).square().sum(), field.conv.weight)[0] for block in blocks)
    assert 0 < (adjoint - unrolled).norm() < 0.1 * unrolled.norm()


def test_the_adjoint_leaves_the_running_statistics_of_the_unrolled_steps():
    z, statistics = torch.randn(2, 2, 4, 4), []
    for settings in (NetworkSettings(adjoint=False), NetworkSettings(adjoint=True)):
        torch.manual_seed(1)
        block = OdeBlock(ConvField(2, settings), settings)
        block(z).square().sum().backward()
        statistics.append(block.state_dict())
    torch.testing.assert_close(*statistics)


def test_statistics_per_stage_make_training_and_use_agree_where_shared_ones_do_not():
    z, gaps = torch.randn(8, 4, 16, 16), {}
    for ode_norm in ("per_stage", "shared"):
        settings = NetworkSettings(ode_norm=ode_norm)
        torch.manual_seed(1)
        block = OdeBlock(ConvField(4, settings), settings).requires_grad_(False)
        in_training = [block(z) for _ in range(80)][-1]
        gaps[ode_norm] = (block.eval()(z) - in_training).abs().max()
    assert gaps["per_stage"] < gaps["shared"] / 10


def test_finer_steps_are_a_copy():
    block = OdeBlock(Riccati(), NetworkSettings()).eval()
    assert riccati_error(with_finer_steps(block)(START), START) < riccati_error(block(START), START) / 50
    assert with_finer_steps(nn.Conv2d(1, 1, 1)) is None
