"""Derives psi', psi'' and the range in which they can be worked with, from psi alone."""

import math
from typing import Any

import numpy as np
import sympy
from sympy.codegen.cfunctions import expm1, log1p
from sympy.codegen.rewriting import expm1_opt, log1p_opt, optimize

from lbmlib.arrays import Array
from lbmlib.families.curve import PROBES, precisely, stretch
from lbmlib.families.formula import FUNCTIONS, evaluate
from lbmlib.families.spec import FamilySpec

ACCURACY = 1e-11
MOST_FACTORED = 12  # factoring multiplies powers out, which takes minutes for high ones
SYMPY = {name: getattr(sympy, name, None) for name in FUNCTIONS} | {
    "abs": lambda value: sympy.sqrt(value**2),
    "expm1": expm1,
    "log1p": log1p,
    "pi": sympy.pi,
    "number": lambda v: sympy.Rational(v) if abs(v) <= 100 and 4 * v % 1 == 0 else sympy.Float(v),
}


def derive(name: str, spec: FamilySpec) -> dict[str, Any]:
    """A family's definition: plain data, so that jobs can use it without SymPy."""
    definition: dict[str, Any] = spec.resolved() | {"name": name, "description": spec.description}
    low, high = definition["natural_range"]
    alphas, slopes = stretch(PROBES, low, high)
    inside = (low < alphas) & (alphas < high)
    alphas, slopes = alphas[inside], slopes[inside]

    _refuse_huge(definition["log_partition"], alphas[np.abs(PROBES[inside]) <= 2], spec.constants)
    symbols = {symbol: sympy.Symbol(symbol) for symbol in ["alpha", *spec.constants]}
    expression = evaluate(definition["log_partition"], symbols, SYMPY)
    if expression.diff(symbols["alpha"]).has(sympy.Derivative):
        raise ValueError("log_partition: the order of a Bessel function cannot depend on alpha")
    curves, values = {}, {}
    for key in "log_partition", "mean", "variance":
        curves[key], values[key] = _curve(expression, alphas, spec.constants)
        expression = expression.diff(symbols["alpha"])

    variance, centre = values["variance"], np.abs(PROBES[inside]) <= 2
    wrong = (variance < -1e-30) | (
        centre & ~((variance > 0) & np.isfinite(values["log_partition"]))
    )
    if wrong.any():
        at = np.flatnonzero(wrong)[np.argmin(np.abs(np.abs(alphas[wrong]) - 1))]
        raise ValueError(
            f"log_partition is not finite and strictly convex at alpha = {alphas[at]:.4g} (psi = "
            f"{values['log_partition'][at]:.4g}, psi'' = {variance[at]:.4g}): "
            "mend it, or narrow natural_range"
        )
    # Past these ends a block's mean cannot be told from the edge of the support.
    smallest = 1e-12 if definition["discrete"] else 1e-120
    with np.errstate(over="ignore"):
        resolved = variance > 1e-12 * np.abs(values["mean"]) / slopes
    usable = PROBES[inside][(variance > smallest) & (variance < 1e120) & resolved]
    if usable.size < 2:
        raise ValueError("log_partition gives a variance too extreme to compute with: rescale x")
    return definition | {"curves": curves, "reach": (float(usable[0]), float(usable[-1]))}


def _refuse_huge(text: str, alphas: Array, constants: dict[str, float]) -> None:
    """Tries psi in float64 first: SymPy and mpmath would try to write a huge number out."""
    for alpha in alphas:
        try:
            with np.errstate(all="ignore", over="raise"):
                huge = np.isinf(evaluate(text, {**constants, "alpha": alpha})) and abs(alpha) > 0.01
        except ArithmeticError:
            huge = True
        if huge:
            raise ValueError(
                f"log_partition is too large to compute at alpha = {alpha:.4g}: "
                "mend it, rescale x, or narrow natural_range"
            )


def _forms(expression: Any) -> list[Any]:
    """Ways to write the expression, which round differently."""
    plain = expression.rewrite(sympy.log).rewrite(sympy.exp, deep=False)
    powers = [term.as_base_exp()[1].as_coeff_Mul()[0] for term in plain.atoms(sympy.Pow, sympy.exp)]
    if max(map(abs, powers), default=0) > MOST_FACTORED:
        return [expression]
    forms = [expression, sympy.factor(plain)]
    return forms + [optimize(form, [log1p_opt, expm1_opt]) for form in forms]


def _text(expression: Any) -> str:
    return str(expression.xreplace({sympy.E: sympy.Float(math.e, 17)}))


def _curve(expression: Any, alphas: Array, constants: dict[str, float]) -> tuple[Any, Array]:
    """The form that float64 gets right most often, where it does not, and the true values."""
    exact = _text(expression)
    truth = np.array([precisely(exact, alpha, constants) for alpha in alphas])
    forms = _forms(expression)

    def errors(text: str) -> Array:
        with np.errstate(all="ignore"):
            value = evaluate(text, {**constants, "alpha": alphas})
            close = np.abs(value - truth) <= ACCURACY * np.abs(truth) + 1e-300
        return ~(close | (value == truth))

    fast = min(map(_text, forms), key=lambda text: np.sum(errors(text) / (1 + np.abs(alphas))))
    wrong = np.concatenate([[False], errors(fast), [False]])
    padded = np.concatenate([[-1e308], alphas, [1e308]])
    changes = np.flatnonzero(wrong[1:] != wrong[:-1])
    fragile = padded[changes + np.arange(changes.size) % 2]
    return {"fast": fast, "exact": exact, "fragile": fragile.tolist()}, truth
