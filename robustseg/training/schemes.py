"""Training schemes: each turns a clean batch into the loss that the loop descends."""

import copy
import logging
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from robustseg.chips import UNLABELLED
from robustseg.kinds import Kind
from robustseg.robustness.attacks import Budget, attack, cross_entropy, evaluating
from robustseg.robustness.metrics import Batch, score_model
from robustseg.settings import TrainingSettings
from robustseg.settings.training import SchemeName, TrainingAttack
from robustseg.training.augmentation import degrade_at_random

log = logging.getLogger(__name__)


class Scheme(nn.Module):
    """Clean training, which the others vary. A module, so that a checkpoint holds its state."""

    clean_phases = 0
    """Phases of clean training that come first. Each phase runs to a plateau, on a schedule of its own."""
    adversarial = False
    one_step = False
    """Whether it attacks its own recent weights in a single step, and so may overfit catastrophically."""

    def __init__(self, model: nn.Module, kind: Kind, settings: TrainingSettings) -> None:
        super().__init__()
        self.kind, self.settings = kind, settings
        self.budget = Budget(settings.eps or kind.units.eps, kind.units.low, kind.units.high)

    def start(self, model: nn.Module) -> None:
        pass

    def batch(self, model: nn.Module, images: Tensor, labels: Tensor) -> Batch:
        return images, labels

    def loss(self, model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
        images, labels = self.batch(model, images, labels)
        return cross_entropy(model(images), labels)

    def end_epoch(self, model: nn.Module, validation: Sequence[Batch]) -> None:
        pass

    def attacked(self, name: TrainingAttack, model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
        return attack(
            name, model, images, labels, self.budget, self.settings.attack_steps, self.settings.attack_step_size
        )


def beside(images: Tensor, copies: Tensor, labels: Tensor) -> Batch:
    return torch.cat([images, copies]), torch.cat([labels, labels])


class Augmentation(Scheme):
    """Each batch is the clean crops and a degraded copy of each."""

    def batch(self, model: nn.Module, images: Tensor, labels: Tensor) -> Batch:
        copies = [
            degrade_at_random(image, label, self.kind, self.settings.degradations, int(torch.randint(2**31, ())))
            for image, label in zip(images, labels, strict=True)
        ]
        return beside(images, torch.stack(copies), labels)


class Online(Scheme):
    """Each batch is the clean crops and their copies under one attack on the current weights."""

    adversarial = True

    def __init__(self, model: nn.Module, kind: Kind, settings: TrainingSettings) -> None:
        super().__init__(model, kind, settings)
        self.one_step = settings.attack == "fgsm" or settings.attack_steps == 1

    def batch(self, model: nn.Module, images: Tensor, labels: Tensor) -> Batch:
        return beside(images, self.attacked(self.settings.attack, model, images, labels), labels)


class Synergistic(Scheme):
    """As `Online`, with the attack drawn anew for each batch."""

    adversarial = True
    attacks: tuple[TrainingAttack, ...] = ("fgsm", "mi_fgsm", "pgd")

    def __init__(self, model: nn.Module, kind: Kind, settings: TrainingSettings) -> None:
        super().__init__(model, kind, settings)
        self.one_step = settings.attack_steps == 1

    def batch(self, model: nn.Module, images: Tensor, labels: Tensor) -> Batch:
        name = self.attacks[int(torch.randint(len(self.attacks), ()))]
        return beside(images, self.attacked(name, model, images, labels), labels)


class FrozenAttacker(Scheme):
    """Clean training, and then attacks on a copy of its result."""

    clean_phases = 1
    adversarial = True

    def __init__(self, model: nn.Module, kind: Kind, settings: TrainingSettings) -> None:
        super().__init__(model, kind, settings)
        self.attacker = copy.deepcopy(model).requires_grad_(False)

    def start(self, model: nn.Module) -> None:
        self.attacker.load_state_dict(model.state_dict())


class Offline(FrozenAttacker):
    """The attacker never changes, so its FGSM images are those that could be made once and stored."""

    def batch(self, model: nn.Module, images: Tensor, labels: Tensor) -> Batch:
        return beside(images, self.attacked("fgsm", self.attacker, images, labels), labels)


class Gradual(FrozenAttacker):
    """Trains only on mixes of each clean crop with the attacker's FGSM."""

    one_step = True
    last_accuracy: Tensor

    def __init__(self, model: nn.Module, kind: Kind, settings: TrainingSettings) -> None:
        super().__init__(model, kind, settings)
        self.register_buffer("last_accuracy", torch.zeros((), dtype=torch.float64))

    def batch(self, model: nn.Module, images: Tensor, labels: Tensor) -> Batch:
        if self.settings.refresh == "batch":
            self.start(model)
        return self.mixed(images, labels), labels

    def mixed(self, images: Tensor, labels: Tensor) -> Tensor:
        return images.lerp(self.attacked("fgsm", self.attacker, images, labels), self.settings.gradual_mix)

    def end_epoch(self, model: nn.Module, validation: Sequence[Batch]) -> None:
        if self.settings.refresh != "gated":
            self.start(model)
            return
        # Against the last epoch: against the best one, the attacker could freeze for good.
        accuracy = score_model(model, validation, self.mixed)["accuracy"]
        if accuracy > self.last_accuracy:
            self.start(model)
            log.info("Attacker refreshed: accuracy on mixed images rose to %.4f", accuracy)
        self.last_accuracy.fill_(accuracy)


class NoisyFgsm(Scheme):
    """N-FGSM (de Jorge et al. 2022): noise of twice the budget, then FGSM from there, never cut back to the budget."""

    adversarial = one_step = True

    def batch(self, model: nn.Module, images: Tensor, labels: Tensor) -> Batch:
        noise = torch.empty_like(images).uniform_(-2 * self.budget.eps, 2 * self.budget.eps)
        noisy = (images + noise).clamp(images.clamp(max=self.budget.low), images.clamp(min=self.budget.high))
        return self.attacked("fgsm", model, noisy, labels), labels


class Trades(Scheme):
    """TRADES (Zhang et al. 2019): clean cross-entropy, and how far an attack can move the predictions."""

    adversarial = True

    def loss(self, model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
        attacked = self.most_divergent(model, images, labels)
        clean, moved = model(torch.cat([images, attacked])).chunk(2)
        return cross_entropy(clean, labels) + self.settings.trades_beta * divergence(clean, moved, labels)

    def most_divergent(self, model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
        steps = self.settings.attack_steps
        step = self.settings.attack_step_size or 2.5 * self.budget.eps / steps
        with evaluating(model):
            with torch.no_grad():
                clean = model(images)
            # The divergence has no gradient at the clean image itself.
            attacked = images + self.budget.eps / 4 * torch.randn_like(images)
            for _ in range(steps):
                attacked.requires_grad_()
                (gradient,) = torch.autograd.grad(divergence(clean, model(attacked), labels), attacked)
                attacked = self.budget.project(attacked.detach() + step * gradient.sign(), images)
        return attacked


def divergence(clean: Tensor, moved: Tensor, labels: Tensor) -> Tensor:
    """KL(clean || moved) of two sets of logits, as the mean over labelled pixels."""
    by_class = nn.functional.kl_div(moved.log_softmax(1), clean.log_softmax(1), reduction="none", log_target=True)
    labelled = labels != UNLABELLED
    return (by_class.sum(1) * labelled).sum() / labelled.sum().clamp(min=1)


SCHEMES: dict[SchemeName, type[Scheme]] = {
    "synergistic": Synergistic,
    "gradual": Gradual,
    "clean": Scheme,
    "online": Online,
    "offline": Offline,
    "n_fgsm": NoisyFgsm,
    "trades": Trades,
    "augmentation": Augmentation,
}
