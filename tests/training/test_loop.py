import copy
from typing import get_args

import pytest
import torch

from robustseg.errors import UserError
from robustseg.settings.training import SchemeName
from robustseg.training import loop
from robustseg.training.optimisers import one_cycle
from robustseg.training.validation import collapsed, miou


def same_weights(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


def fitted(trainer, checkpoint):
    trainer.fit(checkpoint)
    return trainer.model


def watch_epochs(trainer):
    """The model after each epoch that is run."""
    run_epoch, models = trainer._run_epoch, []

    def watched(scheme):
        run_epoch(scheme)
        models.append(copy.deepcopy(trainer.model))

    trainer._run_epoch = watched
    return models


@pytest.mark.parametrize("scheme", get_args(SchemeName))
def test_every_scheme_learns(scheme, make_trainer, tmp_path):
    trainer = make_trainer(scheme=scheme)
    assert miou(trainer.model, trainer.validation.batches) < 0.6
    assert miou(fitted(trainer, tmp_path / "c.pt"), trainer.validation.batches) > 0.95


def test_the_papers_optimiser_learns(make_trainer, tmp_path):
    trainer = make_trainer(optimiser="adam", schedule="decay", stop_on="loss", precision="float32", weight_decay=0)
    assert miou(fitted(trainer, tmp_path / "c.pt"), trainer.validation.batches) > 0.95


def test_the_seed_fixes_the_weights(make_trainer, tmp_path):
    first, again, other = (fitted(make_trainer(seed=s), tmp_path / f"{n}.pt") for n, s in enumerate([1, 1, 2]))
    assert same_weights(first, again)
    assert not same_weights(first, other)


@pytest.mark.parametrize(("scheme", "finished"), [("synergistic", 1), ("gradual", 3), ("gradual", 4)])
def test_a_resumed_run_equals_an_unbroken_one(scheme, finished, make_trainer, tmp_path):
    # By loss the last epoch is the best, so that the result depends on all of them.
    unbroken, broken, resumed = (make_trainer(scheme=scheme, stop_on="loss") for _ in range(3))
    all_epochs = watch_epochs(unbroken)
    unbroken.fit(tmp_path / "unbroken.pt")
    epochs, validate = watch_epochs(broken), broken._validate

    def interrupted(*arguments):
        if len(epochs) > finished:
            raise KeyboardInterrupt
        validate(*arguments)

    broken._validate = interrupted
    with pytest.raises(KeyboardInterrupt):
        broken.fit(tmp_path / "broken.pt")
    rest = watch_epochs(resumed)
    resumed.fit(tmp_path / "broken.pt")
    assert len(rest) == len(all_epochs) - finished
    assert same_weights(rest[-1], all_epochs[-1])
    assert same_weights(resumed.model, unbroken.model)


def test_training_stops_on_a_plateau_and_keeps_the_best_epoch(make_trainer, tmp_path, monkeypatch):
    scores = iter([0.5, 0.8, 0.7, 0.79, 0.99])
    monkeypatch.setattr(loop, "miou", lambda *_: next(scores))
    trainer = make_trainer(scheme="clean", epochs=10, patience=2)
    epochs = watch_epochs(trainer)
    trainer.fit(tmp_path / "c.pt")
    assert len(epochs) == 4
    assert same_weights(trainer.model, epochs[1])


@pytest.mark.parametrize("under_pgd", [(0.8, 0.75, 0.3), (0.8, 0.65, 0.5)], ids=["sudden", "slow"])
def test_catastrophic_overfitting_is_rolled_back_and_training_goes_on_slower(under_pgd, make_trainer, tmp_path, caplog):
    trainer = make_trainer(scheme="n_fgsm", epochs=4, stop_on="loss")
    probes = zip((0.9, 0.9, 0.92, 0.9), (*under_pgd, 0.8), strict=True)
    trainer.validation.probe = lambda _: next(probes)
    starts, run_epoch = [], trainer._run_epoch
    trainer._run_epoch = lambda scheme: (starts.append(copy.deepcopy(trainer.model)), run_epoch(scheme))
    trainer.fit(tmp_path / "c.pt")
    assert any(same_weights(starts[3], earlier) for earlier in starts[1:3])
    assert trainer.optimiser.param_groups[0]["lr"] == pytest.approx(0.1 * 0.03 * one_cycle(15.5 / 16))
    assert "Catastrophic overfitting" in caplog.text


@pytest.mark.parametrize(("scheme", "rate"), [("clean", 0.03), ("offline", 0.001)])
def test_the_second_learning_rate_is_for_the_second_phase(scheme, rate, make_trainer, tmp_path):
    trainer = make_trainer(scheme=scheme, epochs=1, second_learning_rate=0.001)
    trainer.fit(tmp_path / "c.pt")
    assert trainer.optimiser.param_groups[0]["lr"] == pytest.approx(rate * one_cycle(3.5 / 4))


def test_a_fall_on_clean_images_too_is_no_catastrophe():
    assert not collapsed((0.9, 0.8), (0.5, 0.35))


def test_the_probe_scores_the_most_mixed_chips_on_the_classes_that_they_hold(make_trainer):
    validation, shore = make_trainer().validation, (torch.arange(20) < 10).expand(1, 20, 20).long()
    # The image is its own logits: right but for one pixel, which goes to a class that is not there.
    images = 0.5 * torch.nn.functional.one_hot(shore, 3).movedim(-1, 1)
    images[0, 2, 0, 0] = 1
    validation.batches = [(images, torch.zeros_like(shore)), (images, shore)] * 4
    assert validation.probe(torch.nn.Identity()) == pytest.approx([(1 + 199 / 200) / 2] * 2)


def test_predicting_a_class_that_validation_lacks_costs_only_its_pixels():
    labels = torch.zeros(1, 10, 10, dtype=torch.long)
    logits = torch.nn.functional.one_hot(labels, 2).movedim(-1, 1).float()
    logits[0, 1, 0, 0] = 2
    assert miou(torch.nn.Identity(), [(logits, labels)]) == pytest.approx(0.99)


def test_the_attacked_validation_batches_hold_every_class(make_trainer):
    trainer = make_trainer()
    images, labels = trainer.validation.batches[0]
    trainer.validation.batches = [(images, labels * has_mangrove) for has_mangrove in (0, 0, 1, 0)]
    assert [bool(labels.any()) for _, labels in trainer.validation.attacked(trainer.model)] == [False, True, False]


def test_running_out_of_gpu_memory_halves_the_batch(make_trainer, tmp_path):
    def fits(most):
        def check(module, inputs):
            if module.training and len(inputs[0]) > most:
                raise torch.OutOfMemoryError

        trainer = make_trainer(scheme="clean", batch_size=16)
        trainer.model.register_forward_pre_hook(check)
        return fitted(trainer, tmp_path / f"{most}.pt")

    assert same_weights(fits(5), fitted(make_trainer(scheme="clean", batch_size=4), tmp_path / "c.pt"))
    with pytest.raises(UserError, match="crop_px"):
        fits(0)


def test_divergence_names_the_learning_rate(make_trainer, tmp_path):
    with pytest.raises(UserError, match="learning_rate"):
        make_trainer(learning_rate=1e30).fit(tmp_path / "c.pt")


@pytest.mark.parametrize(("share", "fixed"), [(0, False), (0.5, True)])
def test_batch_statistics_stand_still_at_the_end_of_the_schedule(share, fixed, make_trainer, tmp_path):
    trainer = make_trainer(scheme="clean", fixed_norm_share=share)
    epochs = watch_epochs(trainer)
    trainer.fit(tmp_path / "c.pt")
    first, second, third = (model.model[2] for model in epochs)
    assert not torch.equal(first.running_mean, second.running_mean)
    assert torch.equal(second.running_mean, third.running_mean) == fixed
    assert not torch.equal(second.weight, third.weight)
