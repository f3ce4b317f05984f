"""The YAML description of a one-parameter exponential family."""

import keyword
import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from lbmlib.families.formula import NUMPY, checked, number

Number = Annotated[float, BeforeValidator(lambda value: number(value))]
Formula = Annotated[str, BeforeValidator(str)]


class Section(BaseModel):
    """A part of the config. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Range(Section):
    low: Formula | None = Field(default=None, description="Lower end; may use the constants.")
    high: Formula | None = Field(default=None, description="Upper end; may use the constants.")

    def ends(self, constants: dict[str, float]) -> tuple[float, float]:
        low = -math.inf if self.low in (None, "-inf") else number(str(self.low), constants)
        high = math.inf if self.high in (None, "inf") else number(str(self.high), constants)
        if not low < high:
            raise ValueError(f"low ({low:g}) must be below high ({high:g})")
        return low, high


class Support(Range):
    kind: Literal["discrete", "continuous"] = Field(description="Integers, or an interval.")


class FamilySpec(Section):
    """The density b(x) exp(alpha t(x) - psi(alpha))."""

    description: str = Field("", description="Shown by `lbmlib families`.")
    support: Support = Field(description="The values that x takes.")
    natural_range: Range = Field(Range(), description="The open interval in which alpha lies.")
    statistic: Formula = Field("x", description="t(x).")
    log_base: Formula = Field("0", description="log b(x).")
    log_partition: Formula = Field(description="psi(alpha).")
    constants: dict[str, Number] = Field({}, description="Named numbers for the formulas.")
    link: Literal["log", "logit", "identity"] | None = Field(
        None,
        description="The scale of the mean on which effects, covariates and offsets add. Without "
        "it the family takes none.",
    )
    sampler: dict[str, Formula] | None = Field(
        None,
        description="`distribution`, a name in scipy.stats, and its arguments as formulas in "
        "alpha. Without it, and in a study, draws invert the density.",
    )

    @model_validator(mode="after")
    def _holds_only_mathematics(self) -> Self:
        for name in self.constants:
            taken = name in {"x", "alpha", *NUMPY} or keyword.iskeyword(name)
            if taken or not (name.isascii() and name.isidentifier() and name[0] != "_"):
                raise ValueError(f"constants: '{name}' cannot name a constant; choose another")
        if self.sampler is not None and "distribution" not in self.sampler:
            raise ValueError("sampler: add `distribution`, the name of one in scipy.stats")
        self.resolved()
        return self

    def resolved(self) -> dict[str, Any]:
        """The description with its formulas checked and its ranges as numbers."""
        key = "support"
        try:
            parts: dict[str, Any] = {key: self.support.ends(self.constants)}
            key = "natural_range"
            parts[key] = self.natural_range.ends(self.constants)
            for key, of in ("statistic", "x"), ("log_base", "x"), ("log_partition", "alpha"):
                parts[key] = checked(getattr(self, key), [of, *self.constants])
            key = "sampler"
            parts[key] = {
                name: text if name == "distribution" else checked(text, ["alpha", *self.constants])
                for name, text in (self.sampler or {}).items()
            }
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
        # The ranges' formulas stay too, for other values of the constants.
        ranges = {"support": self.support, "natural_range": self.natural_range}
        parts["ends"] = {key: [ends.low, ends.high] for key, ends in ranges.items()}
        parts |= {"discrete": self.support.kind == "discrete", "link": self.link}
        return parts | {"constants": self.constants}
