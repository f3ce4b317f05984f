"""Formulas typed by users: arithmetic on named numbers, and nothing else."""

import ast
import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

ELEMENTARY = ("exp", "expm1", "log", "log1p", "sqrt", "abs")
TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
SPECIAL = ("gamma", "loggamma", "digamma", "polygamma", "factorial", "erf", "erfc")
BESSEL = {"besseli": "iv", "besselk": "kv"}  # modified, with their names in scipy.special
FUNCTIONS = (*ELEMENTARY, *TRIGONOMETRIC, *SPECIAL, *BESSEL)
WITH_ORDER = ("polygamma", *BESSEL)  # called as f(order, x)
OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd)
LONGEST = 2000
HIGHEST_POWER = 100


class FormulaError(ValueError):
    pass


def _special(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*arguments)

    return call


NUMPY: dict[str, Any] = {
    **{name: getattr(np, name) for name in ELEMENTARY + TRIGONOMETRIC},
    **{name: _special(name) for name in SPECIAL},
    **{name: _special(in_scipy) for name, in_scipy in BESSEL.items()},
    "pi": math.pi,
    "number": np.float64,
}


class _Numbers(ast.NodeTransformer):
    """Wraps each literal in number(), so that no unbounded integer arithmetic can happen."""

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Call(ast.Name("number", ast.Load()), [node], [])


@cache
def _compiled(text: str) -> Any:
    tree = _Numbers().visit(ast.parse(text, mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


def evaluate(text: str, values: Mapping[str, Any], library: Mapping[str, Any] = NUMPY) -> Any:
    """The value of a formula that `checked` has passed, in NumPy, mpmath or SymPy."""
    return eval(_compiled(text), {"__builtins__": {}, **library, **values})


def checked(formula: str | float, variables: Iterable[str] = ()) -> str:
    """The formula as text, or a FormulaError if it holds anything but mathematics."""
    text = " ".join(str(formula).replace("^", "**").split())
    text = re.sub(r"(?<![\w.])0+(?=\d)", "", text)  # 025 is 25, though not in Python
    if len(text) > LONGEST:
        raise FormulaError(f"a formula may have {LONGEST} characters; this one has {len(text)}")
    try:
        _check(ast.parse(text, mode="eval").body, {*variables, "pi"})
    except (SyntaxError, RecursionError):
        raise FormulaError(f"'{text}' is not a formula: write it as in -log(-2*alpha)") from None
    except FormulaError as error:
        raise FormulaError(f"in '{text}', {error}") from None
    return text


def number(formula: str | float, values: Mapping[str, float] | None = None) -> float:
    """The value of a formula such as 1/3, 1e-6 or n**-0.25."""
    floats = {name: np.float64(value) for name, value in (values or {}).items()}
    with np.errstate(all="ignore"):
        return float(evaluate(checked(formula, floats), floats))


def _check(node: ast.expr, names: set[str]) -> float | None:
    """Walks the tree, and returns the node's value if it depends on no name."""
    match node:
        case ast.Name(id=name):
            if name not in names:
                raise FormulaError(f"'{name}' is unknown: use {', '.join(sorted(names))}")
            return None
        case ast.Constant(value=literal) if type(literal) in (int, float):
            parts = []
        case ast.UnaryOp(op=operator, operand=operand) if isinstance(operator, OPERATORS):
            parts = [operand]
        case ast.BinOp(op=operator, left=left, right=right) if isinstance(operator, OPERATORS):
            parts = [left, right]
        case ast.Call(func=ast.Name(id=name), args=parts, keywords=[]) if name in FUNCTIONS:
            if len(parts) != 1 + (name in WITH_ORDER):
                usage = f"{name}(order, x)" if name in WITH_ORDER else f"{name}(x)"
                raise FormulaError(f"{name} is given the wrong number of arguments: write {usage}")
        case _:
            raise FormulaError(
                f"'{ast.unparse(node)}' is not mathematics: "
                f"use numbers, + - * / ** and {', '.join(FUNCTIONS)}"
            )
    values = [_check(part, names) for part in parts]
    if isinstance(getattr(node, "op", None), ast.Pow) and abs(values[1] or 0) > HIGHEST_POWER:
        raise FormulaError(f"the power {values[1]:g} is too large: the limit is {HIGHEST_POWER}")
    is_polygamma = isinstance(node, ast.Call) and ast.unparse(node.func) == "polygamma"
    if is_polygamma and values[0] not in range(HIGHEST_POWER):
        raise FormulaError(f"polygamma's order must be a whole number below {HIGHEST_POWER}")
    if None in values:
        return None
    try:
        with np.errstate(all="raise", under="ignore"):
            value = float(evaluate(ast.unparse(node), {}))
    except ArithmeticError:
        value = math.nan
    if not math.isfinite(value):
        raise FormulaError(f"'{ast.unparse(node)}' is not a finite number")
    return value
