"""Judging an epoch on the validation chips."""

from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from robustseg.chips import UNLABELLED, Chips
from robustseg.robustness.attacks import Budget, attack, cross_entropy, evaluating
from robustseg.robustness.batches import BATCH_CHIPS, in_batches
from robustseg.robustness.metrics import Batch, pooled_confusion
from robustseg.robustness.scores import confusion_scores

MOST_PIXELS = 48 * 128**2
ATTACKED_EVERY = 3
PROBE_STEPS = 5
LEAST_PROBED_SHARE = 0.01
"""Of the probe's labels, for a class to count. A few pixels of any other would swing the mean as a collapse does."""
COLLAPSE = 0.2
"""The fall in mIoU under the probe, beyond any fall on clean images, that counts as catastrophic overfitting."""
TEMPERATURES = tuple(2 ** (step / 8) for step in range(-4, 13))
"""Sharpening is held to 0.7: a few easy validation chips would ask for a certainty that other ground belies."""


class Validation:
    def __init__(self, chips: Chips, chip_px: int, budget: Budget, device: torch.device) -> None:
        self.batches = list(in_batches(chips, device, max(MOST_PIXELS // chip_px**2, 4)))
        self.budget = budget

    @cached_property
    def _sample(self) -> list[Batch]:
        """Some of the batches, which between them hold every class that any does."""
        pixels = torch.stack([_pixels(labels) for _, labels in self.batches])
        missed = (pixels[::ATTACKED_EVERY].sum(0) == 0) & (pixels.sum(0) > 0)
        chosen = {*range(0, len(pixels), ATTACKED_EVERY), *pixels.argmax(0)[missed].tolist()}
        return [self.batches[index] for index in sorted(chosen)]

    @cached_property
    def _most_mixed(self) -> Batch:
        chips = (chip for batch in self.batches for chip in zip(*batch, strict=True))
        mixed = sorted(chips, key=lambda chip: _minority(chip[1]))[-BATCH_CHIPS:]
        images, labels = map(torch.stack, zip(*mixed, strict=True))
        return images, labels

    def attacked(self, model: nn.Module) -> list[Batch]:
        return [(attack("pgd", model, images, labels, self.budget, 2), labels) for images, labels in self._sample]

    def probe(self, model: nn.Module) -> tuple[float, float]:
        """The mIoU of the most mixed chips, clean and under a PGD that fooling single steps does not resist."""
        images, labels = self._most_mixed
        attacked = attack("pgd", model, images, labels, self.budget, PROBE_STEPS)
        clean, under_pgd = (miou(model, [(shown, labels)], LEAST_PROBED_SHARE) for shown in (images, attacked))
        return clean, under_pgd

    def temperature(self, model: nn.Module) -> float:
        """What the logits must be divided by for the likeliest probabilities. It changes no pixel's class."""
        losses = torch.zeros(len(TEMPERATURES))
        with evaluating(model), torch.no_grad():
            for images, labels in self.batches:
                logits, pixels = model(images), int((labels != UNLABELLED).sum())
                losses += pixels * torch.stack([cross_entropy(logits / value, labels) for value in TEMPERATURES]).cpu()
        return TEMPERATURES[int(losses.argmin())]


def collapsed(before: Sequence[float], after: Sequence[float]) -> bool:
    """From two probes. An epoch that is worse on clean images too is a passing stumble."""
    clean_fall, attacked_fall = (earlier - later for earlier, later in zip(before, after, strict=True))
    return attacked_fall - max(clean_fall, 0) > COLLAPSE


def miou(model: nn.Module, batches: Sequence[Batch], least_share: float = 0) -> float:
    """Of the classes in the labels. Were a predicted one to count too, an epoch would gain by not having learnt it."""
    matrix = pooled_confusion(model, batches)
    scores, pixels = confusion_scores(matrix), matrix.sum(1)
    return fmean(scores[f"iou_class_{index}"] for index in np.flatnonzero(pixels > least_share * pixels.sum()))


def mean_loss(model: nn.Module, batches: Sequence[Batch]) -> float:
    pixels = [int((labels != UNLABELLED).sum()) for _, labels in batches]
    with evaluating(model), torch.no_grad():
        losses = [cross_entropy(model(images), labels).item() for images, labels in batches]
    return sum(loss * count for loss, count in zip(losses, pixels, strict=True)) / sum(pixels)


def _pixels(labels: Tensor) -> Tensor:
    return labels.flatten().bincount(minlength=UNLABELLED + 1)[:UNLABELLED]


def _minority(labels: Tensor) -> int:
    """The pixels outside the commonest class."""
    pixels = _pixels(labels)
    return int(pixels.sum() - pixels.max())
