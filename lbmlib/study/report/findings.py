"""The study's findings, as a short list of sentences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from lbmlib.inference.uncertainty.intervals import LEVEL
from lbmlib.study.claims.registry import pages, tested_in
from lbmlib.study.claims.summary import headline
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.outcomes import CAUGHT, Outcome, outcomes, worst
from lbmlib.study.verdicts import CONTRADICTED, INCONCLUSIVE

NORMALITY = {"prop-3.1": "with the labels known", "thm-6.2": "for the variational estimator"}
HEADLINE = (  # in the order of `Headline`
    "supported by a sharp test",
    "not violated, but with slack in the bound",
    "supported through a stand-in",
    CONTRADICTED,
    INCONCLUSIVE,
)


class Finding(NamedTuple):
    topic: str
    text: str
    statement: str = ""  # the id of the one that holds the evidence

    def __str__(self) -> str:
        return f"{self.topic}. {self.text}"


def listed(names: Sequence[str], most: int = 6) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def findings(verdicts: pd.DataFrame, scenarios: Iterable[Evidence]) -> list[Finding]:
    """`verdicts` are those of `as_shown`."""
    found = outcomes(verdicts)
    paper = [outcome for outcome in found if outcome.is_of_paper]
    return [
        *_headline(verdicts),
        *_normality(paper),
        *_contradictions(paper, found),
        *_intervals(verdicts),
        *_other_estimators(verdicts),
        *_own(found, scenarios),
        *_controls(verdicts),
    ]


def _headline(verdicts: pd.DataFrame) -> Iterator[Finding]:
    counts = [len(standings) for standings in headline(verdicts)]
    parts = [f"{count} {words}" for count, words in zip(counts, HEADLINE, strict=True) if count]
    if parts:
        yield Finding("The paper", f"Of {sum(counts)} statements tested: {'; '.join(parts)}.")


def _other_estimators(verdicts: pd.DataFrame) -> Iterator[Finding]:
    rows = verdicts[verdicts.statement == "beyond-estimators"]
    for name, own in rows.groupby([check.partition(":")[0] for check in rows.check]):
        words = own.groupby("scenario", sort=False).word.agg(worst)
        parts = [f"{word} in {listed(list(same.index))}" for word, same in words.groupby(words)]
        text = f"Its normal limit is {'; '.join(parts[::-1])}."
        yield Finding(f"The estimator {name}", text, "beyond-estimators")


def _own(found: Sequence[Outcome], scenarios: Iterable[Evidence]) -> Iterator[Finding]:
    """From the statements that word their own finding: that of the first and the last scenario."""
    testing = defaultdict(list)
    for evidence in scenarios:
        for statement in tested_in(evidence.design):
            testing[statement.id].append(evidence)
    titles = {each.id: page.title for page in pages().values() for each in page.statements}
    for outcome in found:
        id, finding = outcome.statement.id, outcome.statement.finding
        if finding and outcome.role == "as stated":
            ends = {each.design.name: each for each in (testing[id][0], testing[id][-1])}
            # The points of a sweep would otherwise read alike.
            said = " ".join(
                f"({name}) " * bool(each.design.point) + finding(each)
                for name, each in ends.items()
            )
            yield Finding(titles[id], f"{said} The prediction is {outcome.word}.", id)


def _normality(paper: Sequence[Outcome]) -> Iterator[Finding]:
    tested = [outcome for outcome in paper if outcome.statement.id in NORMALITY]
    parts = [f"{o.word} {NORMALITY[o.statement.id]} ({o.statement.name})" for o in tested]
    if tested:
        text = f"The normal limit is {listed(parts)}."
        yield Finding("Normality", text, tested[-1].statement.id)


def _contradictions(paper: Sequence[Outcome], found: Sequence[Outcome]) -> Iterator[Finding]:
    failed = [outcome for outcome in paper if outcome.word == CONTRADICTED]
    if not failed:
        return
    names = [outcome.statement.name for outcome in failed]
    where = list(dict.fromkeys(name for outcome in failed for name in outcome.contradicted_in))
    text = f"{listed(names, len(names))}, in the scenario{'s' * (len(where) > 1)} {listed(where)}"
    if not any(outcome.surprises for outcome in failed):
        text += ", where the true parameter is symmetric (#Sym > 1)"
    restated = [outcome.statement.name for outcome in failed if outcome.statement.restated]
    if restated:
        which = "Each" if restated == names else f"Of these, {listed(restated, len(restated))}"
        verb = "is" if restated == names or len(restated) == 1 else "are"
        text += f". {which} {verb} restated from the preprint's prose, so it is our reading that "
        text += "fails, and the published form may differ"
    ids = {outcome.statement.id for outcome in failed}
    words = {o.word for o in found if o.role == "corrected" and o.statement.id in ids}
    if words:
        text += f". Corrected forms are {' or '.join(sorted(words, reverse=True))}"
    yield Finding("Contradicted", f"{text}.", failed[0].statement.id)


def _intervals(verdicts: pd.DataFrame) -> Iterator[Finding]:
    rows = verdicts[verdicts.statement == "beyond-intervals"]
    rows = rows.assign(coverage=LEVEL - rows.estimate)
    ours = rows[rows.check.str.startswith("lbmlib's")].dropna(subset="coverage")
    if len(ours):
        text = (
            f"At the largest sizes lbmlib's 95% intervals cover {ours.coverage.min():.0%} or more."
        )
        for row in rows[rows.check.str.contains("H4 broken")].head(1).itertuples():
            text += f" The paper's plug-in ones cover {row.coverage:.0%} when H4 is broken"
            text += f" ({row.scenario})."
        yield Finding("Intervals", text, "beyond-intervals")


def _controls(verdicts: pd.DataFrame) -> Iterator[Finding]:
    controls = verdicts.word[verdicts.role == "control"]
    sentences = []
    if len(controls):
        caught = (controls == CAUGHT).sum()
        sentences.append(f"{caught} of {len(controls)} controls, false on purpose, were caught.")
    if undecided := (verdicts.verdict == INCONCLUSIVE).sum():
        sentences.append(f"{undecided:,} of {len(verdicts):,} checks are inconclusive.")
    if surprises := verdicts.surprise.sum():
        sentences.append(f"Verdicts that nobody predicted: {surprises}, listed below.")
    if sentences:
        yield Finding("The tests themselves", " ".join(sentences))


def failed_estimators(counts: Sequence[pd.DataFrame]) -> Iterator[Finding]:
    """From each scenario's `tables.failures`, with its name under `scenario`."""
    for estimator, own in pd.concat(counts).groupby("Estimator") if counts else ():
        if failed := own.Failed.sum():
            where = listed(list(own.scenario[own.Failed > 0].unique()))
            text = f"{estimator} failed on {failed:,} of {own.Replicates.sum():,} matrices"
            yield Finding("Failures", f"{text}, in {where}. The scenario's page says why.")
