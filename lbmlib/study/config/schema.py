"""The config's schema: the one source of its validation and of its documentation."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from lbmlib.families.formula import number
from lbmlib.families.spec import FamilySpec, Formula, Number, Section
from lbmlib.study.config.sweep import Point, at_point, points
from lbmlib.study.estimators import ESTIMATORS, Source


def _name(value: Any) -> str:
    if value is None:
        raise ValueError("give it a name, or remove the key")
    return str(value)


def _whole(value: Any) -> float:
    """An integer stays exact, however long."""
    return value if type(value) is int else number(value)


def _function(text: str) -> str:
    Source.parse(text)
    return text


def _groups(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    with suppress(ValidationError):
        return validate(value.lower() if isinstance(value, str) else value)
    raise ValueError(f"give `icl`, or two numbers from 1 to {MOST_GROUPS} such as [3, 2]")


MOST_GROUPS = 20
NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,59}$"
Name = Annotated[str, BeforeValidator(_name), StringConstraints(pattern=NAME)]
Count = Annotated[int, BeforeValidator(lambda value: number(value)), Field(ge=1)]
Seed = Annotated[int, BeforeValidator(_whole), Field(ge=0, lt=2**63)]
Side = Annotated[Count, Field(ge=2)]
Groups = Annotated[Count, Field(le=MOST_GROUPS)]
Function = Annotated[str, AfterValidator(_function)]
Sweep = dict[str, list[Number]]


class Scenario(Section):
    """A family, a parameter, and the sizes at which to simulate them."""

    description: str = Field("", description="Shown in the report, as plain text.")
    family: Name = Field(description="A built-in family, or one under `families`.")
    constants: dict[str, Number] = Field({}, description="Values for the family's constants.")
    pi: list[Formula] = Field(description="Row proportions. Any entry may be a formula in n and d.")
    rho: list[Formula] = Field(description="Column proportions.")
    alpha: list[list[Any]] | None = Field(None, description="Natural parameters, g rows of m.")
    mean: list[list[Any]] | None = Field(
        None,
        description="In place of `alpha`, the mean of the statistic; for `categorical`, each "
        "block's list of probabilities.",
    )
    variance: list[list[Any]] | None = Field(None, description="With `mean`, for `gaussian`.")
    sizes: list[tuple[Side, Side]] | None = Field(
        None,
        min_length=1,
        max_length=100,
        description="The path of (n, d). Verdicts are read at the largest. Absent: n = d = 20, 40, "
        "80, 160, and on as far as theory says that the verdicts need, within `limits`.",
    )
    grid: bool = Field(False, description="Run every n with every d, for a phase diagram.")
    replicates: Annotated[Count, Field(ge=2)] | None = Field(
        None,
        description="Matrices at each size. Absent: 10,000 at the largest and 4,000 at the others; "
        "but 1,000 at each on a grid, or if only that lets the path be long enough.",
    )
    smaller_replicates: Annotated[Count, Field(ge=2)] | None = Field(
        None, description="Fewer matrices at each size but the largest."
    )
    probe_replicates: Annotated[Count, Field(ge=2)] = Field(
        200, description="How many of them also get the costly likelihood measurements."
    )
    sampler_replicates: Annotated[
        int, BeforeValidator(lambda value: number(value)), Field(ge=0)
    ] = Field(0, description="How many at each size also get the Gibbs sampler's intervals.")
    estimators: list[Name] = Field(
        list(ESTIMATORS),
        min_length=1,
        description="Estimators to run: these, `spectral`, or any under the top level's "
        "`estimators`. With `fit_groups`, the default leaves out `mle`.",
    )
    fit_groups: Annotated[tuple[Groups, Groups] | Literal["icl"] | None, WrapValidator(_groups)] = (
        Field(
            None,
            description="The numbers of groups to fit, as [3, 2], or `icl`. Absent: the true ones.",
        )
    )
    sweep: Sweep = Field(
        {}, description="Values for names that the formulas use, as {gap: [0.2, 0.4]}."
    )
    statements: list[str] | None = Field(
        None,
        description="Ids of the statements to test. Absent: every one that applies. "
        "One that cannot apply is refused, with the reason.",
    )
    missing: Formula = Field("0", description="Share of cells hidden at random; may use n and d.")
    degree_spread: Annotated[Number, Field(ge=0, le=3)] = Field(
        0, description="The sd of row and column effects on the link's scale; they are fitted too."
    )
    coefficient: Number | None = Field(
        None, description="That of a standard normal covariate of the cells; it is fitted too."
    )
    outliers: Annotated[Number, Field(ge=0, le=0.1)] = Field(
        0, description="Share of cells made 20 to 200 times the largest; the fit sets them aside."
    )
    estimate: list[str] = Field([], description="The constants that the fit is not told.")
    fit_family: Name | None = Field(None, description="Fit this family, not the one simulated.")
    _written: dict[str, Any] = PrivateAttr({})

    @model_validator(mode="wrap")
    @classmethod
    def _at_its_first_point(cls, written: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Any formula may use a sweep's names, so its values go in before anything is checked."""
        if not (isinstance(written, dict) and written.get("sweep")):
            return validate(written)
        try:
            values = TypeAdapter(Sweep).validate_python(written["sweep"])
        except ValidationError:
            raise ValueError("sweep: give each name a list of numbers, as {gap: [1, 2]}") from None
        try:
            first = at_point(written, points(values)[0])
        except ValueError as error:
            raise ValueError(f"sweep: {error}") from None
        scenario = validate(first)
        scenario._written = written
        return scenario

    def as_written(self) -> dict[str, Any]:
        return self._written or self.model_dump(exclude_unset=True)

    def at(self, point: Point) -> Self:
        """The scenario at one point of its sweep."""
        return (
            self.model_validate(at_point(self._written, point) | {"sweep": {}}) if point else self
        )


class Dataset(Section):
    """A table of your own, fitted as by `lbmlib fit` into `reports/<study>/datasets/<name>`."""

    path: str = Field(description="The table's file.")
    family: Name = Field("auto", description="A built-in family, one under `families`, or `auto`.")
    constants: dict[str, Literal["estimate"] | Number] = Field(
        {}, description="For each of the family's constants, a value or `estimate`."
    )
    row_clusters: Count | None = Field(None, description="Absent: chosen by ICL.")
    column_clusters: Count | None = Field(None, description="Absent: chosen by ICL.")
    degree_corrected: bool | None = Field(
        None, description="Row and column effects. Absent: chosen under `auto`, and else off."
    )
    covariates: dict[str, str] = Field({}, description="By name, each covariate's file.")
    offset: str | None = Field(None, description="The offset's file.")
    options: list[str] = Field([], description="More options of `lbmlib fit`, as [--drop, id].")


class Limits(Section):
    """A study that would pass the first two is refused before any job starts."""

    memory_gb: Annotated[Number, Field(gt=0)] = Field(4, description="For any one job.")
    disk_gb: Annotated[Number, Field(gt=0)] = Field(50, description="For results and matrices.")
    path_cells: Annotated[Number, Field(gt=0)] = Field(
        1e10,
        description="The most cells, over all replicates, that a path without `sizes` grows to. "
        "The default is about ten minutes of one processor.",
    )


class Config(Section):
    """A study. One with neither `scenarios` nor `datasets` takes those of the default study."""

    study: Name = Field(
        "default",
        description="Names its folders in `results` and `reports`. Absent: the config file's name.",
    )
    seed: Seed = Field(1, description="With a scenario's name, fixes every draw.")
    families: dict[Name, FamilySpec] = Field({}, description="Added to the built-in ones.")
    estimators: dict[Name, Function] = Field({}, description="Your own, each as `module:function`.")
    scenarios: dict[Name, Scenario] = Field({}, description="What to simulate.")
    run: list[Name] | None = Field(None, description="The scenarios to run. Absent: all.")
    replicates: Annotated[Count, Field(ge=2)] | None = Field(
        None, description="Overrides every scenario's `replicates`, at each size."
    )
    smaller_replicates: Annotated[Count, Field(ge=2)] | None = Field(
        None, description="Overrides every scenario's `smaller_replicates`."
    )
    probe_replicates: Annotated[Count, Field(ge=2)] | None = Field(
        None, description="Overrides every scenario's `probe_replicates`."
    )
    datasets: dict[Name, Dataset] = Field({}, description="Tables to fit.")
    chunk_size: Count = Field(1000, description="Most replicates in a job. Changes no number.")
    limits: Limits = Field(
        Limits.model_validate({}), description="Memory, disk and the length of a path."
    )
