"""The tables of docs/study.md, from the runs that have finished: python -m benchmarks.study_tables FOLDER"""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from benchmarks.tables import print_table
from robustseg.robustness.results import ALL_CLEAN, CLEAN, WORST, Results, compare, read_results
from robustseg.robustness.scores import Estimate
from robustseg.workflow.folder import Folder

Models = Mapping[str, Sequence[Results]]
"""Each model's seeds."""
Columns = Mapping[str, Callable[..., Estimate | None]]
"""Each is `compare`, told what to look at."""

NECK_RIVALS = [
    ("node_conv", "none"),
    ("node_conv", "euler_conv"),
    ("node_aspp", "aspp"),
    ("node_aspp", "euler_aspp"),
    ("node_se", "se"),
    ("node_se", "euler_se"),
    ("node_se", "deep_se_4"),
]
SCHEME_RIVALS = [
    ("gradual", "clean"),
    ("gradual", "offline"),
    ("gradual", "offline_slow"),
    ("gradual_slow", "offline_slow"),
    ("gradual", "fgsm_matched"),
    ("synergistic", "clean"),
    ("synergistic", "augmentation"),
]


def finished(part: Path, config: dict) -> Models:
    """In the preset's order. A name loses its group before the first hyphen, and its sensor after the second."""
    models = {}
    for name, own in config["models"].items():
        tables = (Folder(part).robustness(f"{name}.seed{seed}") for seed in own["seeds"])
        if runs := [read_results(table) for table in tables if table.exists()]:
            models[name.split("-")[1]] = runs
    return models


def columns_for(run: Results, in_training: Sequence[str]) -> Columns:
    """Every model of a part has the same trials as this one."""
    # Of several classes, some lie in so few blocks that an interval of mIoU says next to nothing.
    is_mangrove = len(run.trials[0].counts[0]) == 2
    score = partial(compare, metric="miou" if is_mangrove else "accuracy")
    other, metric = ("Accuracy", "accuracy") if is_mangrove else ("mIoU", "miou")
    is_sample = np.sum(run.sweep(CLEAN)[0].counts) < np.sum(run.sweep(ALL_CLEAN)[0].counts)
    columns = {
        **({"All chips": partial(score, perturbation=ALL_CLEAN)} if is_sample else {}),
        "Clean": score,
        "Attacked": partial(score, perturbation=WORST),
        f"{other}, attacked": partial(compare, perturbation=WORST, metric=metric),
    }
    for trial in run.sweep("fgsm")[-1:]:
        columns[f"FGSM at {trial.strength:.2g}"] = partial(score, perturbation="fgsm", strength=trial.strength)
    degradations = run.names("degradation")
    seen = [name for name in degradations if name in in_training]
    held_out = [name for name in degradations if name not in in_training]
    groups = {"Degraded, seen": seen, "Degraded, held out": held_out} if held_out else {"Noise": seen}
    return columns | {head: partial(score, perturbation=names) for head, names in groups.items() if names}


def in_points(score: Estimate | None, form: str = ".1f") -> str:
    value, low, high = (format(100 * share, form) for share in score or Estimate(math.nan))
    return f"{value} ({low} to {high})"


def lead_in_points(score: Callable[..., Estimate | None], one: Sequence[Results], other: Sequence[Results]) -> str:
    """Bold if its interval leaves out zero. From single seeds it never is: the interval then omits training's luck."""
    text = in_points(lead := score(one, other, paired=True), "+.2f")
    is_clear = lead and (lead.low > 0 or lead.high < 0) and min(len(one), len(other)) > 1
    return f"**{text}**" if is_clear else text


def print_scores(models: Models, columns: Columns) -> None:
    rows = (
        [f"`{name}`", str(len(runs)), *(in_points(score(runs)) for score in columns.values())]
        for name, runs in models.items()
    )
    print_table(["Model", "Seeds", *columns], rows)


def print_leads(models: Models, columns: Columns, rivals: Iterable[tuple[str, str]]) -> None:
    def row(one: Sequence[Results], other: Sequence[Results]) -> list[str]:
        one, other = one[: len(other)], other[: len(one)]
        by_seed = (columns["Attacked"]([ours], [theirs]) for ours, theirs in zip(one, other, strict=True))
        leads = [lead_in_points(score, one, other) for score in columns.values()]
        return [*leads, ", ".join(f"{100 * lead.value:+.2f}" for lead in by_seed if lead)]

    pairs = [(one, other) for one, other in rivals if {one, other} <= set(models)]
    rows = ([f"`{one}` over `{other}`", *row(models[one], models[other])] for one, other in pairs)
    print_table(["Lead", *columns, "Attacked, seed by seed"], rows)


def print_sensitivity(models: Models) -> None:
    def spread(runs: Sequence[Results], fact: str, scale: float = 1) -> str:
        values = [scale * run.facts[fact] for run in runs if fact in run.facts]
        return f"{np.mean(values):.1f} ({min(values):.1f} to {max(values):.1f})" if values else ""

    rows = (
        [f"`{name}`", spread(runs, "lipschitz"), spread(runs, "spectral_norm"), spread(runs, "shift_disagreement", 100)]
        for name, runs in models.items()
    )
    print_table(["Model", "Lipschitz estimate", "Spectral norm", "Changed by a half-tile shift, %"], rows)


def print_attacks(models: Models, first: Results) -> None:
    def row(name: str, metric: str, form: str) -> list[str]:
        return [
            f"`{name}`",
            *(in_points(compare(runs, perturbation=name, metric=metric), form) for runs in models.values()),
        ]

    heads = [f"`{name}`" for name in models]
    print_table(["mIoU under", *heads], (row(name, "miou", ".2f") for name in [CLEAN, *first.names("attack")]))
    print_table(
        ["Error in area, %", *heads], (row(name, "area_error", "+.1f") for name in [CLEAN, *first.names("area")])
    )


def print_checks(models: Models) -> None:
    checks = [(name, check) for name, runs in models.items() for run in runs for check in run.checks]
    print(f"{sum(check.passed for _, check in checks)} of {len(checks)} self-checks passed.")
    for name, check in checks:
        if not check.passed:
            print(f"- `{name}` failed `{check.name}`. {check.finding}")
    print()


def print_study(folder: Path) -> None:
    for path in sorted(folder.glob("*/config/config.yaml")):
        part, config = path.parents[1], yaml.safe_load(path.read_bytes())
        if models := finished(part, config):
            first = next(iter(models.values()))[0]
            print(f"## {part.name}: {first.facts['chips']:.0f} chips in {len(first.blocks)} blocks\n")
            if config["evaluation"]["checks"] == "thorough":
                print_attacks(models, first)
            else:
                columns = columns_for(first, config["training"]["degradations"])
                print_scores(models, columns)
                print_leads(models, columns, NECK_RIVALS + SCHEME_RIVALS)
            if "lipschitz" in first.facts:
                print_sensitivity(models)
            print_checks(models)


if __name__ == "__main__":
    print_study(Path(sys.argv[1]))
