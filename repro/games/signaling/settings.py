"""The game's settings. Defaults are the paper's, under the conventions of the authors' code."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from repro.settings import PerRun, Settings

if TYPE_CHECKING:
    from repro.data.pictures import Source
    from repro.data.split import Split

DESIGN = ("pretraining", "frozen", "adversarial", "entropy", "confidence", "baseline")

_FEW = 10

Count = Annotated[int, Field(ge=1, le=1_000_000)]
Rate = Annotated[float, Field(gt=0, le=1e30)]
Cost = Annotated[float, Field(ge=0, le=1e30)]
Channels = Annotated[int, Field(ge=16, le=1024, multiple_of=16)]


class EncoderSettings(Settings):
    """Those that pretraining shares with the game."""

    encoder: Literal["paper", "narrow", "compact"] = "paper"
    """The authors' wide one; or `narrow`, their older one; or `compact`."""
    encoder_activation: Literal["none", "tanh"] = "none"
    """Or `tanh` at the encoder's end, in pretraining too."""
    resolution: Literal[8, 16, 32, 64, 128] = 128
    """8, 16, 32, 64 or 128 px. The authors' encoders need 128."""
    patch_channels: Channels = 16
    """The `compact` encoder's first width; a multiple of 16."""
    block_channels: Channels = 32
    """Its second; a multiple of 16."""
    pictures_per_category: int = Field(default=1000, ge=5, le=10_000)
    values: int = Field(default=2, ge=2, le=3)
    """Of each feature. 3 adds a cylinder, green, two middles and a medium size: 243 categories."""
    # A path in a study file. Loading turns it into NAME@DIGEST, and moves the path out of the id.
    pictures: str = ""
    """[Your own](pictures.md#your-own-pictures), in place of the rendered ones."""
    pictures_path: str = Field(default="", exclude=True)
    pictures_version: int = Field(default=1, frozen=True)  # loading a study sets it
    """Of [how pictures are made](pictures.md). It cannot be set."""
    split: Literal["parity", "necessary", "none"] = "parity"
    """[Which categories train](signaling.md#data): `parity`, `necessary` or `none`."""
    distinct_target: bool = False
    """In evaluation the target is never the sender's own picture, and each category holds out two
    or more."""
    hidden: int = Field(default=50, ge=1, le=800)
    """Hidden and embedding size. The authors' encoders' widths are multiples of it."""
    batch_size: int = Field(default=128, ge=2, le=65_536)
    precision: Literal["float32", "bfloat16"] = "float32"
    """Or `bfloat16`. See [precision](performance.md#precision)."""

    @property
    def source(self) -> "Source":
        from repro.data.pictures import Collected, Rendered

        if self.pictures:
            return Collected(self.pictures.rpartition("@")[2], Path(self.pictures_path))
        return Rendered(self.pictures_per_category, self.values)

    def with_few_pictures(self) -> tuple[dict[str, object], int]:
        """So that a plan renders next to none, and convolves few."""
        from repro.data.pictures import bytes_of

        changes: dict[str, object] = {} if self.encoder == "compact" else {"batch_size": 32}
        if self.pictures or self.pictures_per_category <= _FEW:
            return changes, 0
        codes = 2 * 4 * self.hidden * sum(self.source.world.sizes)  # of two frozen encoders
        saved = bytes_of(self.source, self.resolution) + codes
        return changes | {"pictures_per_category": _FEW}, saved

    def draw_split(self, seeds: Sequence[int], zipf: bool = False) -> "Split":
        import torch

        from repro.data.split import draw_split

        world, cpu = self.source.world, torch.device("cpu")
        return draw_split(list(seeds), world, cpu, self.split, zipf, self.distinct_target)


class SignalingSettings(EncoderSettings):
    pretraining: PerRun[Literal["none", "autoencoder", "category", "feature"]] = "none"
    """P: `none`, `autoencoder`, `category` or `feature`."""
    frozen: bool = False
    """F: keep the pretrained encoders fixed."""
    adversarial: PerRun[bool] = False
    """A: draw distractors by how often they cause failure."""
    entropy: PerRun[bool] = False
    """H: add the entropy term."""
    confidence: PerRun[bool] = False
    """C: the reward is p(target), not 0 or 1."""
    baseline: PerRun[bool] = False
    """B: subtract the recent mean reward."""

    category_frequencies: Literal["uniform", "zipf"] = "uniform"
    """With `zipf`, the training categories get ranks from the seed, and are targets in proportion
    to 1/rank. Distractors and evaluation do not change."""
    distractors: int = Field(default=1, ge=1, le=255)
    """In training. Evaluation always has one, so that c.e. stays comparable."""
    symbols: int = Field(default=16, ge=1, le=1023)
    """The end mark is one more."""
    max_len: int = Field(default=10, ge=1, le=64)
    """Steps in a message."""

    epochs: int = Field(default=100, ge=1, le=2000)
    steps_per_epoch: Count = 1000
    learning_rate: PerRun[Rate] = 1e-4
    """RMSProp's."""
    encoder_rate_factor: PerRun[Rate] = 1.0
    """Multiplies the encoders' learning rate during the game."""
    sender_entropy: PerRun[Cost] = 0.01
    """The sender's coefficient under +H."""
    receiver_entropy: PerRun[Cost] = 0.001
    """The receiver's."""
    kl_weight: Cost = 0.0
    """Adds this times KL(sender, its slow copy) to the loss, summed over a message's steps."""
    kl_decay: float = Field(default=0.99, ge=0, le=1)
    """The share of the slow copy's weights that each step keeps."""
    evaluation_episodes: int = Field(default=8192, ge=256, le=262_144, multiple_of=256)
    """After each epoch; a multiple of 256."""

    classifier_steps: PerRun[Count] = 5000
    """Category and feature pretraining."""
    autoencoder_steps: PerRun[Count] = 40_000
    pretraining_rate: PerRun[Rate] = 3e-4

    # Where the authors' code differs from the paper's text; see docs/conventions.md.
    cap_cost: PerRun[Cost] = 1.0
    """The sender's reward loses this when a message reaches `max_len`. For the paper's text:
    `0`."""
    length_cost: PerRun[Cost] = 0.0
    """At length n it also loses 1 - 1/(1 + c n). See the departures. For the paper's text: `0`."""
    gradient_clip: PerRun[Cost] = 1.0
    """Each element is clipped, except in pretraining. For the paper's text: `0`, for none."""
    shared_reward: PerRun[bool] = False
    """The receiver's choice is sampled twice, once for each agent's reward. For the paper's text:
    `true`."""
    baseline_window: int = Field(default=100, ge=1, le=100_000)
    """Batches in each agent's baseline. It starts at 0, and is updated after use. For the paper's
    text: `1000`."""
    summed_entropy: PerRun[bool] = False
    """The sender's entropy is averaged over the message; its log-probability is summed. For the
    paper's text: `true`."""
    confidence_of_choice: PerRun[bool] = False
    """Under +C the receiver's log-probability is the target's, not a sampled choice's. For the
    paper's text: `true`."""
    adversarial_decay: float = Field(default=0.99, gt=0, le=1)
    """Each pair of categories starts at 5 failures in 10. A batch of 256 evaluation episodes decays
    the pairs it touches, then adds 1 and p(distractor) for each episode. For the paper's text:
    `1`."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.frozen and self.pretraining == "none":
            raise ValueError("frozen = true needs a pretraining objective")
        if self.encoder != "compact" and self.resolution != 128:
            raise ValueError(f"the {self.encoder} encoder needs resolution = 128")
        if self.pictures and self.values != 2:
            raise ValueError("values is for rendered pictures; your own have their own values")
        return self

    def unused(self) -> dict[str, str]:
        unused_with = {
            "entropy = false": not self.entropy
            and "sender_entropy receiver_entropy summed_entropy",
            "baseline = false": not self.baseline and "baseline_window",
            "confidence = false": not self.confidence and "confidence_of_choice",
            "confidence = true": self.confidence
            and not self.confidence_of_choice
            and "shared_reward",
            "adversarial = false": not self.adversarial and "adversarial_decay",
            "kl_weight = 0": not self.kl_weight and "kl_decay",
            "frozen = true": self.frozen and "encoder_rate_factor",
            f'pretraining = "{self.pretraining}"': {
                "none": "classifier_steps autoencoder_steps pretraining_rate",
                "autoencoder": "classifier_steps",
            }.get(self.pretraining, "autoencoder_steps"),
            f'encoder = "{self.encoder}"': self.encoder != "compact"
            and "patch_channels block_channels",
            "your own pictures": self.pictures and "pictures_per_category",
        }
        found = {name: why for why, names in unused_with.items() for name in (names or "").split()}
        world = self.source.world if self.pictures else None
        if world and (world.trained is not None or len(world.attributes) == 1):
            found["split"] = "these pictures, which have one attribute or their own split"
        return found

    @property
    def alphabet(self) -> int:
        return self.symbols + 1
