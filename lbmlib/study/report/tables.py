"""The report's numbers as files: CSV for programs, and LaTeX for a paper."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from lbmlib.display.html import number
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.outcomes import Outcome
from lbmlib.study.report.plots import size_names

MEASURES = {
    "bias": "Bias",
    "empirical_se": "Empirical SE",
    "plug_in_model_se": "Plug-in SE",
    "plug_in_coverage": "Coverage",
    "corrected_coverage": "Corrected coverage",
}
# What pylatexenc lacks, or writes in a way that LaTeX's default fonts do not show.
_OWN = {ord("|"): r"\textbar{}", ord("′"): r"\ensuremath{'}", 0x302: r"\^{}", 0x303: r"\~{}"}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_DICT, _OWN), "defaults"],
    unknown_char_policy="replace",
    unknown_char_warning=False,
)


def longtable(caption: str, columns: dict[str, str], rows: Iterable[Sequence[str]]) -> str:
    """A LaTeX table of plain text. `columns` gives each heading its alignment."""
    text = _ENCODER.unicode_to_latex

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    return "\n".join(
        [
            r"% Needs \usepackage{longtable}.",
            r"{\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{''.join(columns.values())}}}",
            rf"\caption{{{text(caption)}}} \\",
            rf"\hline {line(columns)} \hline \endfirsthead",
            rf"\hline {line(columns)} \hline \endhead",
            r"\hline \endfoot",
            *map(line, rows),
            "\\end{longtable}}\n",
        ]
    )


def verdicts_latex(outcomes: Sequence[Outcome]) -> str:
    columns = {"Statement": "l", "Says": "p{0.33\\linewidth}", "Verdict": "p{0.2\\linewidth}"}
    columns["Checks"] = "p{0.25\\linewidth}"
    rows = [
        (
            outcome.statement.name + "†" * outcome.statement.restated,
            {"as stated": outcome.statement.title, "corrected": "Its corrected form"}.get(
                outcome.role, "Its controls, false on purpose"
            ),
            outcome.wording,
            outcome.tally,
        )
        for outcome in outcomes
    ]
    return longtable("Verdicts. † marks a statement restated from the preprint.", columns, rows)


def checks_latex(verdicts: pd.DataFrame) -> str:
    columns = {"Statement": "l", "Scenario": "p{0.2\\linewidth}", "Check": "p{0.2\\linewidth}"}
    columns |= {"Estimate (99% interval)": "r", "Tolerance": "r", "Verdict": "l"}
    rows = [
        (
            *(row.statement, row.scenario, row.check),
            f"{number(row.estimate, 2)} ({number(row.low, 2)}, {number(row.high, 2)})",
            *(number(row.tolerance, 2), row.word),
        )
        for row in verdicts.itertuples()
    ]
    return longtable("Every check, at the size that decides it.", columns, rows)


def performance(evidence: Evidence) -> pd.DataFrame:
    """A row for each size, estimator and parameter, with each measure and its Monte Carlo error."""
    assert evidence.measures is not None
    kept = [name for name, values in evidence.measures.items() if values.dims[-1] == "parameter"]
    measures = evidence.measures[kept].sel(estimator=evidence.design.estimators)
    tables = [measures.sel(n=n, d=d).to_dataframe().reset_index() for n, d in evidence.sizes]
    table = pd.concat(tables).set_index(["n", "d", "estimator", "parameter"])
    return table.dropna(how="all").reset_index()


def performance_latex(name: str, table: pd.DataFrame) -> str:
    """A table for each size."""
    shown = [measure for measure in MEASURES if measure in table]
    columns = {"Estimator": "l", "Parameter": "l"} | {MEASURES[measure]: "r" for measure in shown}
    parts = []
    for (n, d), own in table.groupby(["n", "d"], sort=False):
        rows = [
            [row["estimator"], row["parameter"], *(_with_error(row, measure) for measure in shown)]
            for row in own.to_dict("records")
        ]
        caption = f"Scenario {name} at {n} × {d}, with Monte Carlo errors in brackets."
        parts.append(longtable(caption, columns, rows))
    return "\n".join(parts)


def _with_error(row: dict[str, float], measure: str) -> str:
    value, error = row[measure], row[f"{measure}_mcse"]
    return "–" if pd.isna(value) else f"{number(value)} ({number(error, 1)})"


def failures(evidence: Evidence) -> pd.DataFrame:
    """For each estimator and size, how many replicates went wrong in each way."""
    flags = {"Failed": "failed", "Empty group": "empty_group", "On the boundary": "boundary"}
    tables = []
    for estimator in evidence.design.estimators:
        events = {title: evidence.along(flag, estimator) == 1 for title, flag in flags.items()}
        events["Not converged"] = evidence.along("converged", estimator) == 0
        events["A wrong label"] = evidence.mislabelled(estimator) > 0
        table: dict[str, Any] = {"Estimator": estimator, "Size": size_names(evidence)}
        table["Replicates"] = evidence.counts
        tables.append(pd.DataFrame(table | {title: seen.sum(1) for title, seen in events.items()}))
    return pd.concat(tables)
