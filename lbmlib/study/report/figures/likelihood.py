"""The observed likelihood, and the MLE at a symmetric parameter."""

import numpy as np

from lbmlib.display.charts import Axis, Chart, Panel, Series
from lbmlib.study.claims.probes.likelihood import KINDS
from lbmlib.study.claims.statements.estimators import MOST_SYMMETRIES, asymmetry, limit_of_mle
from lbmlib.study.claims.statements.main_theorem import NOTICEABLE, relative_error, sides
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.plots import PROBABILITY, Plot, average, chance, level, size_axis

CLOUD = 600  # the most points in a cloud
LEVELS = np.linspace(0.005, 0.995, 100)


def ratios(evidence: Evidence) -> Chart:
    clouds = []
    for kind in KINDS:
        left, right = (side[-1, : CLOUD // len(KINDS)] for side in sides(evidence, kind))
        clouds.append(Series(f"{kind.replace('_', ' ')} θ", right, left, mark="cloud"))
    ends = np.nanquantile([cloud.y for cloud in clouds], [0, 1])
    clouds.insert(0, Series("equality", ends, ends, mark="guide"))
    forms = []
    for form in "max", "sum":
        worst = np.max([relative_error(*sides(evidence, kind, form)) for kind in KINDS], 0)
        forms.append(chance(f"{form} form", list(worst > NOTICEABLE)))
    wrong = Axis(f"P(worst error > {NOTICEABLE})", limits=PROBABILITY)
    panels = [
        Panel(size_axis(evidence), wrong, forms),
        Panel(Axis("log of the max form", "asinh"), Axis("log observed ratio", "asinh"), clouds),
    ]
    caption = (
        "The chance that the two sides differ should fall to 0; bars are 99% intervals. At the "
        "largest size, a point for each matrix and θ should lie on the diagonal wherever the "
        "ratios are not negligible."
    )
    return Chart("The two sides of Theorem 5.1", caption, panels)


def shares(evidence: Evidence) -> Chart:
    far, near = evidence.probed("truth_far_share"), evidence.probed("truth_near_share")
    mass = {"equivalent": 1 - far - near, "near": near, "far": far}
    observed = evidence.probed("truth_observed")
    excess = [
        average("over log p_c", list(observed)),
        average("over the ELBO", list(observed - evidence.probed("truth_elbo"))),
        level("log #Sym", np.log(evidence.symmetries), len(evidence.sizes)),
    ]
    kinds = [average(f"{name} labellings", list(values)) for name, values in mass.items()]
    panels = [
        Panel(size_axis(evidence), Axis("mean share of p(x; θ*)", limits=PROBABILITY), kinds),
        Panel(size_axis(evidence), Axis("mean excess of log p(x; θ*)"), excess),
    ]
    caption = (
        "Labellings equivalent to the true one should take all of the likelihood, and its excess "
        "over the complete one and over the ELBO should tend to log #Sym. Bars are 99% intervals."
    )
    return Chart("Where the likelihood lies", caption, panels)


def law_of_mle(evidence: Evidence) -> Chart:
    seen = [evidence.whiten(evidence.errors(name))[-1] for name in ("complete", "mle")]
    clouds, laws = [], []
    for name, (complete, mle) in {
        "simulated": seen,
        "corrected limit": limit_of_mle(evidence),
    }.items():
        x, y = (asymmetry(evidence, points[:CLOUD]) for points in (complete, mle))
        clouds.append(Series(name, x, y, mark="cloud"))
        gaps = np.quantile(np.linalg.norm(mle - complete, axis=1), LEVELS)
        laws.append(Series(name, gaps, LEVELS, mark="line"))
    farthest, widest = np.max(clouds[0].x), np.max(laws[0].x)
    clouds.append(Series("Theorem 6.1", [0, farthest], [0, farthest], mark="guide"))
    laws.append(Series("Theorem 6.1", [0, 0, widest], [0, 1, 1], mark="guide"))
    panels = [
        Panel(Axis("asymmetry, complete-data"), Axis("asymmetry, MLE"), clouds),
        Panel(Axis("distance between the two"), Axis("cumulative probability"), laws),
    ]
    caption = (
        "The MLE and the complete-data estimator at the largest size, in standard errors. If "
        "Theorem 6.1 held, the simulation would follow the dashed lines. If the sum form of "
        "Theorem 5.1 holds, it follows the corrected limit."
    )
    return Chart("The MLE at a symmetric parameter", caption, panels)


def _is_probed(evidence: Evidence) -> bool:
    return evidence.probes is not None and "truth_observed" in evidence.probes


def _is_symmetric(evidence: Evidence) -> bool:
    design = evidence.design
    has_both = {"complete", "mle"} <= set(design.estimators)
    return has_both and design.is_in_paper and 1 < evidence.symmetries <= MOST_SYMMETRIES


PLOTS = [
    Plot(ratios, ("thm-5.1", "cor-5.2", "cor-5.12"), _is_probed),
    Plot(shares, ("thm-5.1", "prop-5.6", "prop-5.8", "prop-5.9"), _is_probed),
    Plot(law_of_mle, ("thm-6.1",), _is_symmetric),
]
