"""The game's settings. docs/objects.md explains each."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from repro.data.objects.objects import Objects, generated
from repro.settings import PerRun, Settings

Cell = Literal["lstm", "gru", "rnn", "transformer"]
OwnCell = Literal["", "lstm", "gru", "rnn", "transformer"]
OwnWidth = Annotated[int, Field(ge=0, le=800)]
Cost = Annotated[float, Field(ge=0, le=1e30)]
Temperature = Annotated[float, Field(ge=1e-3, le=1e3)]
Members = Annotated[int, Field(ge=1, le=1000)]
Epochs = Annotated[int, Field(ge=0, le=1_000_000)]

_generated = lru_cache(maxsize=16)(generated)


class ObjectsSettings(Settings):
    # A path in a study file. Loading turns it into NAME@DIGEST, and moves the path out of the id.
    data: str = ""
    data_path: str = Field(default="", exclude=True)
    attributes: int = Field(default=2, ge=1, le=20)
    values: int = Field(default=10, ge=2, le=5000)
    kept_objects: int = Field(default=0, ge=0)
    categories: str = ""
    quantities: str = ""
    class_column: str = ""
    split: Literal["objects", "combinations", "classes"] = "objects"
    held_out: float = Field(default=0.1, ge=0, lt=1)
    evaluation_objects: int = Field(default=4096, ge=3, le=100_000)

    task: Literal["auto", "reconstruct", "discriminate"] = "auto"  # loading settles it
    distractors: int = Field(default=4, ge=1, le=65_535)
    target: Literal["object", "class"] = "object"

    channel: Literal["reinforce", "gumbel", "straight-through"] = "reinforce"
    alphabet: int = Field(default=32, ge=2, le=1023)
    max_len: int = Field(default=3, ge=1, le=64)
    fixed_length: bool = False
    length_cost: PerRun[Cost] = 0.0
    noise: PerRun[float] = Field(default=0.0, ge=0, le=1)
    entropy: PerRun[Cost] = 0.1
    baseline_window: int = Field(default=20, ge=0, le=100_000)
    temperature: PerRun[Temperature] = 2.0
    temperature_decay: PerRun[float] = Field(default=1.0, gt=0, le=1)
    min_temperature: PerRun[Temperature] = 0.1

    cell: Cell = "lstm"
    sender_cell: OwnCell = ""
    receiver_cell: Literal["", "lstm", "gru", "rnn", "transformer", "feedforward"] = ""
    hidden: int = Field(default=64, ge=1, le=800)
    sender_hidden: OwnWidth = 0
    receiver_hidden: OwnWidth = 0
    sender_embedding: OwnWidth = 0
    receiver_embedding: OwnWidth = 0
    starts_as_egg: bool = False
    layers: int = Field(default=1, ge=1, le=24)
    heads: int = Field(default=4, ge=1, le=64)

    epochs: int = Field(default=30, ge=1, le=1_000_000)
    batch_size: int = Field(default=256, ge=1, le=65_536)
    learning_rate: PerRun[float] = Field(default=1e-3, gt=0, le=1e30)
    stop_accuracy: PerRun[float] = Field(default=1.0, ge=0, le=1)

    senders: Members = 1
    receivers: Members = 1
    generations: int = Field(default=1, ge=1, le=10_000)
    imitation_epochs: Epochs = 1
    lessons: float = Field(default=1.0, gt=0, le=10)
    reset_every: Epochs = 0
    teacher_epochs: Epochs = 0
    teacher_steps: Epochs = 0

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if self.noise and self.full_alphabet < 3:
            raise ValueError("noise needs two symbols besides the end mark")
        if self.stop_accuracy < 1 and self.generations > 1:
            raise ValueError("stop_accuracy would end a run before its last generation")
        if (
            self.receiver_cell == "feedforward"
            and not self.fixed_length
            and self.channel != "reinforce"
        ):
            raise ValueError("a feedforward receiver of relaxed samples needs fixed_length")
        return self

    @property
    def full_alphabet(self) -> int:
        """Agents always number an end mark, even one that is never sent."""
        return self.alphabet + self.fixed_length

    @property
    def wants_classes(self) -> bool:
        return self.target == "class" or self.split == "classes"

    @property
    def objects(self) -> Objects:
        if not self.data:
            return _generated(self.attributes, self.values, self.kept_objects)
        from repro.data.objects.prepared import load_objects
        from repro.data.objects.table import Reading

        how = Reading(self.categories, self.quantities, self.class_column, self.wants_classes)
        return load_objects(Path(self.data_path), self.data.rpartition("@")[2], how)

    def agent(self, role: str) -> tuple[str, int]:
        """Its cell, and its hidden size."""
        own = getattr(self, f"{role}_cell"), getattr(self, f"{role}_hidden")
        return own[0] or self.cell, own[1] or self.hidden

    def unused(self) -> dict[str, str]:
        cells = {self.agent(role)[0] for role in ("sender", "receiver")}
        channel, has_teacher = f'channel = "{self.channel}"', bool(self.teacher_epochs)
        idle = {
            "attributes values kept_objects": self.data and "data",
            "categories quantities": not self.data and "no data",
            "class_column": not self.wants_classes and "no target or split of classes",
            "reset_every": self.reset_every >= (self.teacher_epochs or self.epochs)
            and "so few epochs",
            "held_out": self.objects.is_held_out is not None and "a file that has a split",
            "distractors": self.task == "reconstruct" and 'task = "reconstruct"',
            "entropy baseline_window": self.channel != "reinforce" and channel,
            "temperature temperature_decay": self.channel == "reinforce" and channel,
            "min_temperature": self.temperature_decay == 1 and "temperature_decay = 1",
            "length_cost": self.fixed_length and "fixed_length",
            "cell": self.sender_cell
            and self.receiver_cell
            and not has_teacher
            and "both cells set",
            "hidden": self.sender_hidden
            and self.receiver_hidden
            and not has_teacher
            and "both set",
            "layers heads": "transformer" not in cells | {self.cell} and "no transformer",
            "sender_embedding receiver_embedding": cells | {self.cell} == {"transformer"}
            and "only transformers",
            "teacher_steps": not has_teacher and "teacher_epochs = 0",
            "imitation_epochs lessons": self.generations == 1 and "generations = 1",
        }
        return {
            name: str(cause) for names, cause in idle.items() if cause for name in names.split()
        }
