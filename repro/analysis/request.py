"""How a user wants files read, and their languages scored."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from repro.errors import InputError, explain


def _listed(names: object) -> object:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]  # or one string, with commas


class _Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise InputError(explain(error)) from None


class Scoring(_Options):
    only: Names | None = None
    also: Names = ()
    bootstrap: Annotated[int, Field(ge=20, le=100_000)] | None = None
    message_distance: Literal["edit", "normalised-edit", "hamming", "jaccard"] = "edit"
    meaning_distance: Literal["hamming", "jaccard", "euclidean", "cosine"] | None = None
    correlation: Literal["spearman", "pearson"] = "spearman"
    harris_threshold: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.5


class Request(Scoring):
    end_mark: str | None = None  # a symbol, or `none`; by default, the format's
    message: Annotated[Names, Field(min_length=1)] | None = None
    meanings: Names | None = None
    by: Names = ()
    letters: bool = False

    def refuse(self, *names: str, what: str) -> None:
        """These options would change nothing for this kind of input."""
        for name in names:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise InputError(f"--{name} does not apply to {what}")
