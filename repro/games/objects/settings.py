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
    """Of the generated world."""
    values: int = Field(default=10, ge=2, le=5000)
    kept_objects: int = Field(default=0, ge=0)
    """If not 0, a fixed sample of that world, in which every value occurs."""
    categories: str = ""
    """Columns, with commas between them."""
    quantities: str = ""
    class_column: str = ""
    split: Literal["objects", "combinations", "classes"] = "objects"
    """What is held out. `combinations` holds out all objects with certain pairs of the first two
    categories' values, and leaves every value seen. `classes` holds out whole classes."""
    held_out: float = Field(default=0.1, ge=0, lt=1)
    """The share of those. The split depends on the seed, so a seed's cells share it."""
    evaluation_objects: int = Field(default=4096, ge=3, le=100_000)
    """The most that are evaluated. The sample is drawn evenly from the held-out objects, the
    commonest and the rest, and weighted back."""

    task: Literal["auto", "reconstruct", "discriminate"] = "auto"  # loading settles it
    """`reconstruct` or `discriminate`. `auto` discriminates, in all cells, if any has no
    categories, or gives `distractors` or `target = "class"`."""
    distractors: int = Field(default=4, ge=1, le=65_535)
    """In training and in evaluation. They are distinct, and equally likely."""
    target: Literal["object", "class"] = "object"
    """With `class`, the receiver must pick another object of the class, among those of other
    classes; or to reconstruct, name the class. For the first, a class with one object left to train
    on is held out whole."""

    channel: Literal["reinforce", "gumbel", "straight-through"] = "reinforce"
    """Or `gumbel`, or `straight-through`."""
    alphabet: int = Field(default=32, ge=2, le=1023)
    """The choices at each step, of which one is the end mark unless the length is fixed."""
    max_len: int = Field(default=3, ge=1, le=64)
    """An end mark is a step, and a message that uses them all has none."""
    fixed_length: bool = False
    length_cost: PerRun[Cost] = 0.0
    """For each step."""
    noise: PerRun[float] = Field(default=0.0, ge=0, le=1)
    """The chance that a symbol is heard as another, in evaluation too. End marks are safe."""
    entropy: PerRun[Cost] = 0.1
    """REINFORCE's bonus on the mean entropy of a message's steps."""
    baseline_window: int = Field(default=20, ge=0, le=100_000)
    """REINFORCE subtracts the mean cost of so many batches; with 0, of all earlier ones."""
    temperature: PerRun[Temperature] = 2.0
    """Of the other two channels."""
    temperature_decay: PerRun[float] = Field(default=1.0, gt=0, le=1)
    """Multiplies it after each epoch."""
    min_temperature: PerRun[Temperature] = 0.1
    """It decays no further."""

    cell: Cell = "lstm"
    """Or `gru`, `rnn` or `transformer`."""
    sender_cell: OwnCell = ""
    """These four overrule the two above for one agent."""
    receiver_cell: Literal["", "lstm", "gru", "rnn", "transformer", "feedforward"] = ""
    """It may also be `feedforward`: one layer over the symbols' one-hots."""
    hidden: int = Field(default=64, ge=1, le=800)
    sender_hidden: OwnWidth = 0
    receiver_hidden: OwnWidth = 0
    sender_embedding: OwnWidth = 0
    """Of a recurrent cell's symbols; 0 is the hidden size."""
    receiver_embedding: OwnWidth = 0
    starts_as_egg: bool = False
    """A recurrent sender's input weights and start symbol begin small, as EGG's do. It then learns
    more slowly."""
    layers: int = Field(default=1, ge=1, le=24)
    """A Transformer's. It is causal, with sinusoidal positions, normalisation first, and a
    feed-forward layer of twice the hidden size."""
    heads: int = Field(default=4, ge=1, le=64)

    epochs: int = Field(default=30, ge=1, le=1_000_000)
    """Unless it is given, that times the study's largest `senders` or `receivers`. [Raise it
    later](usage.md#training-for-longer), and runs carry on."""
    batch_size: int = Field(default=256, ge=1, le=65_536)
    learning_rate: PerRun[float] = Field(default=1e-3, gt=0, le=1e30)
    """Adam's."""
    stop_accuracy: PerRun[float] = Field(default=1.0, ge=0, le=1)
    """A run ends after an epoch with a higher accuracy."""

    senders: Members = 1
    """Each step takes one sender and one receiver at random, and only they learn."""
    receivers: Members = 1
    generations: int = Field(default=1, ge=1, le=10_000)
    """Each plays for `epochs`, and is then replaced whole."""
    imitation_epochs: Epochs = 1
    """Before it plays, a new generation's senders imitate their elders' greedy messages, and its
    receivers learn from those."""
    lessons: float = Field(default=1.0, gt=0, le=10)
    """How many examples they get, as a multiple of the number of objects. They are drawn once, with
    replacement, from those that train."""
    reset_every: Epochs = 0
    """Epochs until a receiver is replaced by a new one. Several go in turn."""
    teacher_epochs: Epochs = 0
    """The senders first play for this long, and are then frozen and greedy while new receivers
    learn for `epochs`."""
    teacher_steps: Epochs = 0
    """The teachers' `steps_per_epoch`, if it is another."""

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
