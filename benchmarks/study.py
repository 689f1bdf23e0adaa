"""The study of docs/study.md: python -m benchmarks.study FOLDER. Run it again to resume."""

import argparse
import logging
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.jobs import run_jobs
from benchmarks.splits import SPLITS
from benchmarks.study_tables import print_study
from robustseg.bundled import ROOT, make_working_folder
from robustseg.files import replacing
from robustseg.workflow.jobs import Job

PRESET = ROOT / "config" / "presets" / "study.yaml"
NECKS = {"degradations": ["gaussian", "salt_and_pepper"], "sensitivity": True}
AUDIT = {
    "attacks": ["fgsm", "pgd", "mi_fgsm", "segpgd", "cospgd", "dag", "apgd", "sea_quick", "sea", "erase", "invent"],
    "eps": [0.005],
    "degradations": [],
    "checks": "thorough",
}
"""Shows how much the other parts' quick attacks miss."""


class Part(NamedTuple):
    split: str
    models: str
    """A regular expression for the start of their names in the preset."""
    evaluation: dict
    """Laid over the preset's."""
    most_seeds: int | None = None


PARTS = {
    "necks-world": Part("world", "neck", NECKS),
    "necks-local": Part("local", "neck", NECKS),
    "schemes-local": Part("local", "scheme", {}),
    "schemes-polsf": Part("polsf", "scheme", {}),
    "resnets": Part("local", "resnet", {"attacks": ["pgd"], "eps": [0.005], "degradations": [], "checks": "none"}),
    "audit": Part("local", "scheme-(gradual|synergistic)$", AUDIT, most_seeds=1),
}


def prepare(part: Part, folder: Path, longer: int) -> None:
    """Make the part's working folder, in which `snakemake` would do the same work."""
    if not folder.exists():
        with replacing(folder) as draft:
            make_working_folder(draft)
            (draft / "split.yaml").write_text(yaml.safe_dump(SPLITS[part.split](draft)))
    config = yaml.safe_load(PRESET.read_bytes())
    config["labels"] |= yaml.safe_load((folder / "split.yaml").read_bytes())
    config["evaluation"] |= part.evaluation
    config["models"] = {name: own for name, own in config["models"].items() if re.match(part.models, name)}
    for own in config["models"].values():
        own["seeds"] = own["seeds"][: part.most_seeds]
        own["training"] = own["training"] | {"epochs": longer * (config["training"] | own["training"])["epochs"]}
    (folder / "config" / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def is_of_seed(seed: int, job: Job) -> bool:
    return job.rule == "tile" or (job.rule in ("label", "train", "evaluate") and job.name.endswith(f".seed{seed}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="those to run now")
    parser.add_argument("--longer", type=int, default=1, help="multiplies every model's epochs")
    asked = parser.parse_args()
    logging.getLogger("robustseg").setLevel(logging.INFO)
    for name in asked.parts:
        prepare(PARTS[name], asked.folder / name, asked.longer)
    for seed in asked.seeds:
        for name in asked.parts:
            run_jobs(asked.folder / name, partial(is_of_seed, seed))
    print_study(asked.folder)


if __name__ == "__main__":
    main()
