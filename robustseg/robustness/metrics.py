"""A quick score of a model, without intervals."""

from collections.abc import Callable, Iterable

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from robustseg.robustness.losses import predicted
from robustseg.robustness.scores import confusion_scores
from robustseg.robustness.tally import confusion
from robustseg.robustness.target import Target, evaluating

Batch = tuple[Tensor, Tensor]
Perturbation = Callable[[Tensor, Tensor], Tensor]


def pooled_confusion(model: nn.Module, batches: Iterable[Batch], perturb: Perturbation | None = None) -> NDArray:
    matrices = []
    with evaluating(model):
        for images, labels in batches:
            target = Target(model, images, labels)
            logits = target.logits(perturb(images, labels) if perturb else images)
            matrices.append(confusion(predicted(logits), target.labels, logits.shape[1]))
    return torch.cat(matrices).sum(0).cpu().numpy()


def score_model(model: nn.Module, batches: Iterable[Batch], perturb: Perturbation | None = None) -> dict[str, float]:
    """Pooled over the batches of images and labels. `iou` and `f1` are those of class 1."""
    scores = confusion_scores(pooled_confusion(model, batches, perturb))
    return {metric: float(scores[metric]) for metric in ("iou", "miou", "accuracy", "f1")}
