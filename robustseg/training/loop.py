"""The training loop: seeded, stopped early on validation, and resumed from its last finished epoch."""

import copy
import io
import logging
import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from robustseg.chips import Chips
from robustseg.errors import UserError
from robustseg.files import replacing
from robustseg.models.ode import ConvField
from robustseg.settings import TrainingSettings
from robustseg.training.hardware import Accelerated, on_device
from robustseg.training.optimisers import SCHEDULES, make_optimiser
from robustseg.training.sampling import Sampler
from robustseg.training.schemes import SCHEMES, Scheme
from robustseg.training.validation import Validation, collapsed, mean_loss, miou

log = logging.getLogger(__name__)
MIOU_NOISE = 0.005
"""An epoch this near to the best is kept in its place: it has had longer to learn what validation does not show."""
RATE_AFTER_COLLAPSE = 0.1


@dataclass
class Progress:
    batch_size: int
    phase: int = 0
    epoch: int = 0
    best_score: float = -math.inf
    best_epoch: int = 0
    probe: tuple[float, float] | None = None
    """That of the epoch which resisted best, since a collapse may take several."""
    rate_share: float = 1


class Trainer:
    def __init__(self, model: nn.Module, train: Chips, validation: Chips, settings: TrainingSettings) -> None:
        self.model, self.settings = Accelerated(model, settings), settings
        self.sampler = Sampler(train, settings)
        self.scheme = SCHEMES[settings.scheme](self.model, train.data.kind, settings).to(self.model.device)
        clean = Scheme(self.model, train.data.kind, settings)
        self.phases = [clean] * self.scheme.clean_phases + [self.scheme]
        self.validation = Validation(validation, self.sampler.chip_px, self.scheme.budget, self.model.device)
        self.optimiser = make_optimiser(model, settings)
        self.best = copy.deepcopy(self.model)
        self.progress = Progress(settings.batch_size)

    def fit(self, checkpoint: Path) -> None:
        """Leave the model with the weights of the last phase's best epoch."""
        if checkpoint.exists():
            self._resume(checkpoint)
        while self.progress.phase < len(self.phases):
            scheme, progress, started = self.phases[self.progress.phase], self.progress, time.monotonic()
            if progress.epoch == 0:
                scheme.start(self.model)
            try:
                self._run_epoch(scheme)
            except torch.OutOfMemoryError as error:
                self._halve_batch(error)
                continue
            progress.epoch += 1
            if scheme.one_step and self._has_overfitted():
                # To stop here would leave weights from the height of the schedule, which have not settled.
                self.model.load_state_dict(self.best.state_dict())
                scheme.start(self.model)
                progress.rate_share *= RATE_AFTER_COLLAPSE
            else:
                self._validate(scheme, started)
            waited = progress.epoch - progress.best_epoch
            if progress.epoch == self.settings.epochs or waited >= self.settings.patience:
                self.model.load_state_dict(self.best.state_dict())
                self.progress = Progress(progress.batch_size, progress.phase + 1)
            self._save(checkpoint)

    def _run_epoch(self, scheme: Scheme) -> None:
        settings, progress = self.settings, self.progress
        # Seeded by the epoch, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([settings.seed, progress.phase, progress.epoch])
        torch.manual_seed(int(rng.integers(2**31)))
        batches = self.sampler.batches(settings.steps_per_epoch, progress.batch_size, rng)
        rate = (progress.phase and settings.second_learning_rate) or settings.learning_rate
        self.model.train()
        for step, (images, labels) in enumerate(on_device(batches, self.model.device)):
            done = (progress.epoch + (step + 0.5) / settings.steps_per_epoch) / settings.epochs
            for group in self.optimiser.param_groups:
                group["lr"] = progress.rate_share * rate * SCHEDULES[settings.schedule](done)
            if done > 1 - settings.fixed_norm_share:
                _fix_statistics(self.model)
            self.optimiser.zero_grad()
            scheme.loss(self.model, images, labels).backward()
            self.optimiser.step()
        if not all(weights.isfinite().all() for weights in self.model.parameters()):
            raise UserError("Training diverged: the weights are no longer finite. Lower training.learning_rate.")

    def _halve_batch(self, error: torch.OutOfMemoryError) -> None:
        # BatchNorm needs two crops where a network pools each to one value.
        if self.progress.batch_size < 4:
            raise UserError("The GPU's memory is too small for this network. Lower training.crop_px.") from error
        self.progress.batch_size //= 2
        log.warning("GPU memory ran out. Repeating the epoch in batches of %d.", self.progress.batch_size)

    def _has_overfitted(self) -> bool:
        before, after = self.progress.probe, self.validation.probe(self.model)
        if before is None or after[1] > before[1]:
            self.progress.probe = after
        if before is None or not collapsed(before, after):
            return False
        log.warning(
            "Catastrophic overfitting: mIoU under PGD fell from %.3f to %.3f. Going back to the best epoch, "
            "and on at a lower learning rate.",
            *(before[1], after[1]),
        )
        return True

    def _validate(self, scheme: Scheme, started: float) -> None:
        progress = self.progress
        name, measure, sign = ("mIoU", miou, 1) if self.settings.stop_on == "miou" else ("loss", mean_loss, -1)
        scores = {"clean": measure(self.model, self.validation.batches)}
        if scheme.adversarial:
            scores["under PGD"] = measure(self.model, self.validation.attacked(self.model))
        log.info(
            "%sEpoch %d of %d: validation %s %s (%.0f s)",
            f"Phase {progress.phase + 1}. " if len(self.phases) > 1 else "",
            *(progress.epoch, self.settings.epochs, name),
            ", ".join(f"{score:.3f} {images}" for images, score in scores.items()),
            time.monotonic() - started,
        )
        scheme.end_epoch(self.model, self.validation.batches)
        if (score := sign * sum(scores.values()) / len(scores)) > progress.best_score:
            progress.best_score, progress.best_epoch = score, progress.epoch
        if score >= progress.best_score - (MIOU_NOISE if measure is miou else 0):
            self.best.load_state_dict(self.model.state_dict())

    def _parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        return {"model": self.model, "best": self.best, "scheme": self.scheme, "optimiser": self.optimiser}

    def _save(self, checkpoint: Path) -> None:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        # Through memory, since torch's own writer reports a full disk as a RuntimeError.
        torch.save(state | {"progress": asdict(self.progress)}, content := io.BytesIO())
        with replacing(checkpoint) as draft:
            draft.write_bytes(content.getbuffer())

    def _resume(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, self.model.device, weights_only=True)
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.progress = Progress(**state["progress"])
        log.info("Resuming after epoch %d", self.progress.epoch)


def _fix_statistics(model: nn.Module) -> None:
    """A small batch's own statistics blur the absolute level of each band, which is what tells canopies apart."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d | ConvField):
            module.training = False
