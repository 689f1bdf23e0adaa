from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap, ttest_ind, ttest_rel
from torch import nn
from torchmetrics.functional import classification

from robustseg.chips import UNLABELLED
from robustseg.robustness.results import Results, Trial, compare
from robustseg.robustness.scores import confusion_scores, estimates
from robustseg.robustness.tally import Counter, SmallPatches, Tally, lowest_accuracy, lowest_miou
from robustseg.robustness.target import Target


@pytest.mark.parametrize("classes", [2, 5])
def test_scores_are_those_of_torchmetrics(classes):
    torch.manual_seed(0)
    logits = 2 * torch.randn(3, classes, 20, 20)
    labels = (logits + 2 * torch.randn_like(logits)).argmax(1)
    labels[0, :9] = UNLABELLED
    ours = Counter(Target(nn.Identity(), logits, labels), 100, 0)(logits).estimates(["a", "b", "a"])
    given = {"preds": logits, "target": labels, "num_classes": classes, "ignore_index": UNLABELLED}
    iou = classification.multiclass_jaccard_index(**given, average=None)
    f1 = classification.multiclass_f1_score(**given, average=None)
    expected = {
        **{f"iou_class_{index}": value for index, value in enumerate(iou)},
        **{"iou": iou[1], "miou": iou.mean(), "f1": f1[1], "macro_f1": f1.mean()},
        "accuracy": classification.multiclass_accuracy(**given, average="micro"),
        "ece": classification.multiclass_calibration_error(**given, n_bins=15),
        "area_error": (logits.argmax(1)[labels != UNLABELLED] == 1).sum() / (labels == 1).sum() - 1,
    }
    assert {name: ours[name].value for name in expected} == pytest.approx(
        {name: float(value) for name, value in expected.items()}, abs=1e-5
    )


def test_intervals_are_those_of_scipys_bootstrap_over_blocks():
    blocks = np.random.default_rng(0).integers(1, [[900, 90], [90, 400]], (30, 2, 2))

    def miou(drawn):
        return confusion_scores(blocks[drawn].sum(0))["miou"]

    expected = bootstrap([np.arange(30)], miou, n_resamples=2000, method="percentile", random_state=0)
    assert estimates(confusion_scores, blocks)["miou"][1:] == pytest.approx(expected.confidence_interval, abs=0.005)


@pytest.mark.parametrize("blocks", [2, 5])
def test_intervals_from_few_blocks_hold_the_truth_nine_times_in_ten(blocks):
    rng = np.random.default_rng(0)
    mangrove, other = rng.integers([500, 2000], [5000, 9000], (300, blocks, 2)).T
    missed, invented = mangrove * rng.beta(3, 25, (2, blocks, 300))
    counts = np.array([[other, invented], [missed, mangrove - missed]]).transpose(3, 2, 0, 1)
    truth = confusion_scores(counts.sum((0, 1)))["iou"]
    found = [estimates(confusion_scores, sample)["iou"] for sample in counts]
    assert 0.88 < np.mean([0 <= low <= truth <= high <= 1 for _, low, high in found]) < 0.99


def run(percent):
    counts = [[[percent, 100 - percent], [100 - percent, percent]]] * 3
    return Results(
        eps=1, blocks=list("abc"), trials=[Trial(perturbation="clean", strength=0, metrics={}, counts=counts)]
    )


def test_seeds_are_compared_by_welchs_test():
    ours, theirs = [80, 84, 83], [79, 70, 76, 77]
    lead = compare(list(map(run, ours)), list(map(run, theirs)), metric="accuracy")
    expected = ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert 100 * np.array(lead) == pytest.approx([np.mean(ours) - np.mean(theirs), *expected], abs=0.1)


def test_shared_seeds_are_compared_by_the_paired_t_test():
    ours, theirs = [80, 64, 73], [78, 63, 70]
    lead = compare(list(map(run, ours)), list(map(run, theirs)), metric="accuracy", paired=True)
    assert 100 * np.array(lead) == pytest.approx([2, *ttest_rel(ours, theirs).confidence_interval()], abs=0.1)
    with pytest.raises(ValueError, match="shorter"):
        compare(list(map(run, ours)), [run(78)], paired=True)


def test_a_class_in_one_block_alone_has_no_interval():
    scores = estimates(confusion_scores, np.array([[[5, 1], [1, 5]], [[9, 0], [0, 0]], [[7, 0], [0, 0]]]))
    assert np.isnan(scores["iou"][1:]).all()
    assert np.isfinite(scores["accuracy"]).all()


def test_small_patches_are_whole_small_and_found_by_half():
    labels = np.zeros((2, 12, 12), int)
    labels[1, 1:3, 1:3] = labels[1, 1:3, 5:7] = 1
    labels[1, 5:9, 1:5] = 1  # too large
    labels[1, 11, 5] = labels[1, 8, 9] = 1  # at the edge of the chip, and of the labels
    labels[1, 8, 10] = UNLABELLED
    classes = (labels == 1).astype(int)
    classes[1, 1] = classes[1, 2, 5] = 0
    assert SmallPatches(labels, 10).found(classes).tolist() == [[0, 0], [1, 2]]
    assert SmallPatches(labels[:1], 10).found(classes[:1]).tolist() == [[0, 0]]


@given(st.integers(0, 10**6))
def test_the_worst_case_is_no_better_than_any_attack_and_close_to_the_worst_of_all_choices(seed):
    rng = np.random.default_rng(seed)
    pixels, wrong = rng.integers(50, 500, (4, 2)), rng.integers(0, 50, (3, 4, 2))
    matrices = np.where(np.eye(2, dtype=bool), (pixels - wrong)[..., None], wrong[..., None])
    versions = [Tally(matrix, *np.zeros((3, 4))) for matrix in matrices]
    choices = confusion_scores(np.array([matrices[choice, range(4)].sum(0) for choice in product(range(3), repeat=4)]))
    found = lowest_miou(versions).score("miou")
    assert found <= min(version.score("miou") for version in versions)
    assert found == pytest.approx(choices["miou"].min(), abs=0.002)
    assert lowest_accuracy(versions).score("accuracy") == choices["accuracy"].min()
