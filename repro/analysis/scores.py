"""What the analysis of a language finds. docs/analyze.md defines each score."""

from pydantic import BaseModel, ConfigDict

from repro.records.record import Value


class Rule(BaseModel):
    condition: str
    value: str
    messages: int
    share: float


class Scores(BaseModel):
    """None is undefined, and `notes` says why; or it was not asked for, and has no note."""

    model_config = ConfigDict(allow_inf_nan=False)

    messages: int
    distinct: int
    symbols: int
    mean_length: float
    mean_steps: float
    entropy: float
    topsim: float | None = None
    topsim_chance: float | None = None
    topsim_p: float | None = None
    posdis: float | None = None
    bosdis: float | None = None
    mfc: float | None = None
    mfc_chance: float | None = None
    mutual_information: float | None = None
    nmi: float | None = None
    ami: float | None = None
    context_independence: float | None = None
    cbm: float | None = None
    tre: float | None = None
    harris_boundaries: float | None = None
    harris_words: int | None = None
    harris_topsim: float | None = None
    unigram_entropy: float | None = None
    bigram_entropy: float | None = None
    control_bigram_entropy: float | None = None
    repetition: float | None = None
    control_repetition: float | None = None
    l_type: float | None = None
    l_token: float | None = None
    optimal_l_token: float | None = None
    p_shorter: float | None = None
    p_longer: float | None = None
    probes: dict[str, float | None] = {}
    probe_baselines: dict[str, float] = {}  # always guessing the commonest value
    rules: dict[str, list[Rule]] = {}
    intervals: dict[str, tuple[float, float] | None] = {}
    about: dict[str, Value] = {}  # what tells this language from others that were scored with it
    notes: dict[str, str] = {}
    reading: list[str] = []

    def numbers(self) -> dict[str, float | None]:
        """The scores that were asked for, and are one number each."""
        found = self.model_dump(exclude_unset=True)
        return {name: x for name, x in found.items() if not isinstance(x, dict | list)}
