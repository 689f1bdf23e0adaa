"""The tables of docs/study.md, from the runs that have finished: python -m benchmarks.study_tables FOLDER"""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from benchmarks.tables import print_table
from robustseg.robustness.results import ALL_CLEAN, WORST, Results, compare, read_results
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
    ("gradual", "fgsm_matched"),
    ("synergistic", "clean"),
    ("synergistic", "augmentation"),
]
HEADLINE: Columns = {
    "Clean": compare,
    "Attacked": partial(compare, perturbation=WORST),
    "Accuracy, attacked": partial(compare, perturbation=WORST, metric="accuracy"),
}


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
    columns, degradations = dict(HEADLINE), run.names("degradation")
    for trial in run.sweep("fgsm")[-1:]:
        columns[f"FGSM at {trial.strength:.2g}"] = partial(compare, perturbation="fgsm", strength=trial.strength)
    seen = [name for name in degradations if name in in_training]
    held_out = [name for name in degradations if name not in in_training]
    groups = {"Degraded, seen": seen, "Degraded, held out": held_out} if held_out else {"Noise": seen}
    return columns | {head: partial(compare, perturbation=names) for head, names in groups.items() if names}


def in_points(score: Estimate | None, form: str = ".1f") -> str:
    value, low, high = (format(100 * share, form) for share in score or Estimate(math.nan))
    return f"{value} ({low} to {high})"


def lead_in_points(score: Callable[..., Estimate | None], one: Sequence[Results], other: Sequence[Results]) -> str:
    """Bold if its interval leaves out zero. From single seeds it never is: the interval then omits training's luck."""
    text = in_points(lead := score(one, other, paired=True), "+.2f")
    is_clear = lead and (lead.low > 0 or lead.high < 0) and min(len(one), len(other)) > 1
    return f"**{text}**" if is_clear else text


def print_scores(models: Models, columns: Columns) -> None:
    columns = {"Class 1 IoU, all chips": partial(compare, perturbation=ALL_CLEAN, metric="iou"), **columns}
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
    def spread(runs: Sequence[Results], fact: str) -> str:
        values = [run.facts[fact] for run in runs]
        return f"{np.mean(values):.1f} ({min(values):.1f} to {max(values):.1f})"

    rows = (
        [f"`{name}`", spread(runs, "lipschitz"), spread(runs, "spectral_norm"), str(sum(run.masked for run in runs))]
        for name, runs in models.items()
    )
    print_table(["Model", "Lipschitz estimate", "Spectral norm", "Runs with masked gradients"], rows)


def print_study(folder: Path) -> None:
    for path in sorted(folder.glob("*/config/config.yaml")):
        part, config = path.parents[1], yaml.safe_load(path.read_bytes())
        if models := finished(part, config):
            first = next(iter(models.values()))[0]
            columns = columns_for(first, config["training"]["degradations"])
            print(f"## {part.name}: {first.facts['chips']:.0f} chips in {len(first.blocks)} blocks\n")
            print_scores(models, columns)
            print_leads(models, columns, NECK_RIVALS + SCHEME_RIVALS)
            if "lipschitz" in first.facts:
                print_sensitivity(models)


if __name__ == "__main__":
    print_study(Path(sys.argv[1]))
