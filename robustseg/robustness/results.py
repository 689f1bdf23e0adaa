"""One model's evaluation on disk, and comparisons between several. Needs no torch.

`<model>.csv` has one row a measurement. Beside it, `<model>.json` holds the same with what comparisons need,
and `<model>.npz` holds example chips. docs/robustness.md describes all three.
"""

import csv
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from robustseg.errors import UserError
from robustseg.files import replacing, write_text
from robustseg.robustness.scores import Estimate, confusion_scores, estimate, possible, resampled, student, widened
from robustseg.settings.evaluation import AttackName, DegradationName

Family = Literal["clean", "attack", "area", "degradation", "summary"]
CLEAN, ALL_CLEAN, WORST = "clean", "clean_all", "worst"
FAMILIES: dict[str, Family] = {
    CLEAN: "clean",
    **dict.fromkeys((*get_args(AttackName), WORST), "attack"),
    **dict.fromkeys(("erase", "invent"), "area"),
    **dict.fromkeys(get_args(DegradationName), "degradation"),
    **dict.fromkeys((ALL_CLEAN, "model", "check"), "summary"),
}
"""By the first column of the table. `worst` takes, for each chip, the attack that did most harm to it.
`clean_all` is of all test chips, and the other trials are of a sample of them."""


class _Stored(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")


class Trial(_Stored):
    """The test chips under one perturbation at one strength: an attack's budget or a degradation's severity."""

    perturbation: str
    strength: float
    metrics: dict[str, Estimate]
    counts: list[list[list[int]]]
    """Pixels by block of ground, true class and predicted class."""

    @property
    def family(self) -> Family:
        return FAMILIES[self.perturbation]

    def draws(self, metric: str) -> NDArray:
        """A score of the confusion matrix: as measured, and then of each resampling of the ground."""
        return widened(confusion_scores(resampled(np.array(self.counts)))[metric], len(self.counts))


class Check(_Stored):
    """A test of the evaluation itself."""

    name: str
    passed: bool
    value: float
    finding: str
    """A sentence for the reader."""
    masking: bool = True
    """Whether failing means that gradients mislead the attacks, so that attacked scores are too high."""


class Results(_Stored):
    format_version: Literal[1] = 1
    eps: float
    """The budget of the headline scores, the checks and the examples."""
    blocks: list[str]
    """The blocks of ground that the chips came from."""
    trials: list[Trial]
    facts: dict[str, float] = {}
    checks: list[Check] = []

    @property
    def masked(self) -> bool:
        return any(check.masking and not check.passed for check in self.checks)

    def names(self, family: Family) -> list[str]:
        return list(dict.fromkeys(trial.perturbation for trial in self.trials if trial.family == family))

    def sweep(self, perturbation: str) -> list[Trial]:
        """Its trials, weakest first."""
        return sorted((t for t in self.trials if t.perturbation == perturbation), key=lambda trial: trial.strength)

    def trial(self, perturbation: str = CLEAN, strength: float | None = None) -> Trial | None:
        """None if it was not run. Without a strength: the clean chips, or an attack at `eps`."""
        if strength is None:
            strength = 0 if perturbation in (CLEAN, ALL_CLEAN) else self.eps
        return next((t for t in self.sweep(perturbation) if math.isclose(t.strength, strength, rel_tol=1e-5)), None)

    def rows(self) -> Iterator[tuple[str, float, str, float]]:
        for trial in self.trials:
            for metric, estimated in trial.metrics.items():
                for suffix, value in zip(("", "_low", "_high"), estimated, strict=True):
                    yield trial.perturbation, trial.strength, metric + suffix, value
        yield from (("model", 0, name, value) for name, value in self.facts.items())
        for check in self.checks:
            yield "check", self.eps, check.name, check.value
            yield "check", self.eps, f"{check.name}_passed", check.passed
        if self.checks:
            yield "check", self.eps, "gradients_masked", self.masked


class Examples(NamedTuple):
    """A few chips, clean and under each attack at `Results.eps`."""

    perturbations: NDArray
    """Names, `clean` first."""
    images: NDArray
    """(perturbations, chips, bands, H, W) in physical units, NaN where not observed."""
    predicted: NDArray
    """(perturbations, chips, H, W) classes."""
    labels: NDArray
    """(chips, H, W), 255 where unlabelled."""


def result_files(table: Path) -> list[Path]:
    return [table, table.with_suffix(".json"), table.with_suffix(".npz")]


def write_results(table: Path, results: Results, examples: Examples) -> None:
    _, details, pictures = result_files(table)
    with replacing(pictures) as draft:
        np.savez_compressed(draft, format_version=results.format_version, **examples._asdict())
    write_text(details, results.model_dump_json())
    with replacing(table) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["perturbation", "strength", "metric", "value"])
        for perturbation, strength, metric, value in results.rows():
            if math.isfinite(value):
                writer.writerow([perturbation, f"{strength:g}", metric, f"{round(value, 6):.10g}"])


def read_results(table: Path) -> Results:
    details = result_files(table)[1]
    try:
        return Results.model_validate_json(details.read_bytes())
    except (FileNotFoundError, ValidationError) as error:
        raise UserError(f"{details} is missing, damaged or of another version. Delete {table} to redo it.") from error


def read_examples(table: Path) -> Examples:
    with np.load(result_files(table)[2]) as arrays:
        return Examples(*(arrays[name] for name in Examples._fields))


def compare(
    runs: Sequence[Results],
    rivals: Sequence[Results] = (),
    *,
    perturbation: str | Sequence[str] = CLEAN,
    strength: float | None = None,
    metric: str = "miou",
    paired: bool = False,
) -> Estimate | None:
    """The mean of one model's seeds, less that of a rival's if given. None unless all share the trial and the ground.

    The interval resamples blocks of ground, alike for both sides, and adds the scatter of each side's seeds.
    `metric` is any that comes from the confusion matrix. Several perturbations are averaged, and so are the
    severities of a degradation if no `strength` is given. `paired` is for sides that have the same seeds in the same
    order, and so trained on the same crops: it takes the scatter of each seed's own lead.
    """
    names = [perturbation] if isinstance(perturbation, str) else perturbation
    sides = []
    for side in filter(None, (runs, rivals)):
        by_run = [[trial for name in names for trial in _asked(run, name, strength)] for run in side]
        if any(run.blocks != runs[0].blocks for run in side) or not all(trials and all(trials) for trials in by_run):
            return None
        sides.append(np.stack([np.mean([trial.draws(metric) for trial in trials if trial], 0) for trials in by_run]))
    draws = sides[0].mean(0) - (sides[1].mean(0) if rivals else 0)
    scores = [side[:, 0] for side in sides]
    if paired and rivals:
        scores = [np.array([ours - theirs for ours, theirs in zip(*scores, strict=True)])]
    draws[1:] += _luck_of_seeds([by_seed for by_seed in scores if len(by_seed) > 1], len(draws) - 1)
    return estimate(draws if rivals else possible(metric, draws))


def _luck_of_seeds(sides: Sequence[NDArray], count: int) -> NDArray | float:
    """Draws of the error of a mean, or of a difference of means, by Welch. Three seeds are too few to resample."""
    variances = np.array([scores.var(ddof=1) / len(scores) for scores in sides])
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / [len(scores) - 1 for scores in sides]).sum()
    return np.sqrt(variances.sum()) * student(freedom, (np.arange(count) + 0.5) / count)


def _asked(run: Results, name: str, strength: float | None) -> Sequence[Trial | None]:
    every_severity = strength is None and FAMILIES[name] == "degradation"
    return (every_severity and run.sweep(name)) or [run.trial(name, strength)]


def corruption_error(results: Results, reference: Results | None = None, relative: bool = False) -> float:
    """The mean of 1 - mIoU over severities, then over degradations; NaN if there are none.

    With a `reference`, each degradation's error is divided by that model's, which gives mCE.
    `relative` first takes off each model's clean error.
    """

    def error(of: Results, name: str) -> float:
        best = of.sweep(CLEAN)[0].metrics["miou"].value if relative else 1
        return best - float(np.mean([trial.metrics["miou"].value for trial in of.sweep(name)]))

    names = [name for name in results.names("degradation") if reference is None or reference.sweep(name)]
    scales = {name: error(reference, name) if reference else 1 for name in names}
    ratios = [error(results, name) / scale for name, scale in scales.items() if scale > 0]
    return float(np.mean(ratios)) if ratios else math.nan
