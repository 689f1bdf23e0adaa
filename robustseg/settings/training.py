from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from robustseg.settings.evaluation import DegradationName
from robustseg.settings.section import Section

SchemeName = Literal["synergistic", "gradual", "clean", "online", "offline", "n_fgsm", "trades", "augmentation"]
TrainingAttack = Literal["fgsm", "mi_fgsm", "pgd"]


class TrainingSettings(Section):
    """How a model learns."""

    scheme: SchemeName = "synergistic"
    """The kind of adversarial training. `clean` has none, and `augmentation` puts degradations in its place."""
    eps: PositiveFloat | None = None
    """The attack budget in physical units. Unset: 0.005 reflectance, 0.5 dB, or 4/255 for pictures."""
    attack: TrainingAttack = "pgd"
    """The one attack of the `online` scheme."""
    attack_steps: PositiveInt = 2
    """Steps of the iterative attacks that training uses."""
    attack_step_size: PositiveFloat | None = None
    """The size of such a step in physical units. Unset: 2.5 x eps / attack_steps."""
    refresh: Literal["gated", "epoch", "batch"] = "gated"
    """When the attacker of `gradual` takes the model's weights: after an epoch that raised validation accuracy on
    mixed images, after every epoch, or before every batch."""
    gradual_mix: float = Field(0.4, gt=0, le=1)
    """The attacked image's weight in the mix that `gradual` trains on. The budget in effect is this times eps."""
    trades_beta: PositiveFloat = 6.0
    """The weight of robustness against accuracy in `trades`."""
    degradations: tuple[DegradationName, ...] = (
        "haze",
        "thin_cloud",
        "shadow",
        "gaussian",
        "salt_and_pepper",
        "gain_offset",
        "speckle",
        "calibration",
    )
    """What `degraded_share` and the `augmentation` scheme draw from, of those that suit the sensor."""
    degraded_share: float = Field(0.3, ge=0, le=1)
    """The share of crops that get one degradation, at a random severity, before the scheme sees them."""
    inland_share: float = Field(0.15, ge=0, le=0.5)
    """The share of crops whose mangrove gives way to made-up inland forest. As many get made-up clearings and
    cloud. It needs `swir16` and two classes."""
    epochs: PositiveInt = 10
    """The most epochs that are run. `gradual` and `offline` run as many clean ones first."""
    steps_per_epoch: PositiveInt = 125
    """Batches between two validations, whatever the amount of data."""
    patience: PositiveInt = 8
    """Training stops after this many epochs without a better validation score."""
    stop_on: Literal["miou", "loss"] = "miou"
    """The validation score that picks the best epoch. While a scheme attacks, it is the mean of clean and PGD."""
    batch_size: int = Field(8, ge=2)
    """Crops in a batch, before a scheme adds copies. It is halved whenever GPU memory runs out."""
    crop_px: PositiveInt = 48
    """The side of the random crop that is taken from each chip."""
    optimiser: Literal["muon", "adamw", "adam"] = "muon"
    learning_rate: PositiveFloat = 6e-3
    """The highest rate of the schedule."""
    second_learning_rate: PositiveFloat | None = None
    """The same for the phase of `gradual` and `offline` that follows the clean one. Unset: `learning_rate`."""
    schedule: Literal["one_cycle", "decay"] = "one_cycle"
    """`one_cycle` warms up and falls to zero along a cosine. `decay` falls exponentially, to a hundredth."""
    fixed_norm_share: float = Field(0.5, ge=0, lt=1)
    """The last share of the schedule, in which BatchNorm uses its running statistics, as it does in a map."""
    weight_decay: NonNegativeFloat = 0.01
    precision: Literal["mixed", "float32"] = "mixed"
    """`mixed` computes in bfloat16 on the GPUs and processors that have it. Weights are float32 either way."""
    seed: NonNegativeInt = 0
