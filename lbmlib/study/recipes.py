"""Digests of the code that a job runs, found by following its imports.

Comments, docstrings and layout are left out, since they change no result.
"""

import ast
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
IMPORTS = ast.Import, ast.ImportFrom
_read: dict[Path, int] = {}  # each module that has been parsed, with its time of change then


def recipe(*ingredients: Any) -> str:
    """A short digest of plain data."""
    return hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:16]


def catalogue() -> str:
    """A digest of the built-in families. A fit needs none, since its design holds its family."""
    files = sorted(PACKAGE.glob("families/catalogue.*"))
    return recipe([file.read_text(encoding="utf-8") for file in files if file.suffix != ".py"])


def refresh() -> None:
    """Forgets every digest, if a module has been touched since it was read."""
    if any(not file.exists() or file.stat().st_mtime_ns != then for file, then in [*_read.items()]):
        _read.clear()
        for cached in _tree, _text, _files, _imports, _templates, code_of, code_of_function:
            cached.cache_clear()


@cache
def code_of(script: Path, chosen: tuple[str, ...] = ()) -> str:
    """A digest of a script, of the modules of lbmlib that it can reach, and of their templates.

    Where code imports a package's modules by name, it reaches those in `chosen`, or else all.
    """
    files = _reach(_tree(script), "", PACKAGE.parent, chosen, only=PACKAGE.name)
    templates = {path for file in files for path in _templates(file.parent)}
    texts = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(templates)]
    return recipe(_text(script), [_text(file) for file in sorted(files)], texts)


@cache
def code_of_function(folder: str, module: str, function: str) -> str:
    """A digest of a function, and of what it uses in its module and in those around it."""
    top = module.partition(".")[0]
    root = Path(folder).absolute()
    # Beside an installed package lie all the others, which are no part of a recipe.
    only = "" if _files(module, root) else top
    if only and (spec := find_spec(top)) and spec.origin:
        root = Path(spec.origin).parents[bool(spec.submodule_search_locations)]
    path = root.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else Path(f"{path}.py")
    if not file.is_file():
        raise ValueError(
            f"there is no module '{module}' in this folder, by the config or installed"
        )
    used = ast.Module(_used_by(function, _tree(file).body), [])
    if not re.search(rf"\b{function}\b|import \*", ast.unparse(used)):
        raise ValueError(f"{file} has no function '{function}'")
    others = _reach(used, ".".join(file.relative_to(root).parent.parts), root, (), only) - {file}
    return recipe(ast.unparse(used), [_text(other) for other in sorted(others)])


class _WithoutProse(ast.NodeTransformer):
    """Drops docstrings, and what only a type checker reads."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> Any:
        for_checker = getattr(node.test, "id", "") == "TYPE_CHECKING"
        return node.orelse if for_checker else self.generic_visit(node)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        return node if isinstance(node, ast.expr) else super().generic_visit(node)


@cache
def _tree(file: Path) -> ast.Module:
    _read[file] = file.stat().st_mtime_ns
    return _WithoutProse().visit(ast.parse(file.read_bytes(), str(file)))


@cache
def _text(file: Path) -> str:
    return recipe(ast.unparse(_tree(file)))


@cache
def _templates(folder: Path) -> list[Path]:
    return [path for path in folder.glob("templates/**/[!.]*") if path.is_file()]


@cache
def _files(module: str, root: Path) -> list[Path]:
    """The files under `root` that importing a module runs: those of its packages, then its own."""
    parts = module.split(".")
    paths = [root.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
    candidates = (file for path in paths for file in (path / "__init__.py", Path(f"{path}.py")))
    return [file for file in candidates if file.is_file()]


def _reach(
    tree: ast.AST, package: str, root: Path, chosen: tuple[str, ...], only: str
) -> set[Path]:
    """The files that a tree imports, directly or not; of the package `only`, if one is named."""
    reached: set[Path] = set()
    pending = [(tree, package)]
    while pending:
        for module in _imported(*pending.pop(), root, chosen):
            if only in ("", module.partition(".")[0]):
                for file in set(_files(module, root)) - reached:
                    reached.add(file)
                    pending.append((_tree(file), ".".join(file.relative_to(root).parent.parts)))
    return reached - {PACKAGE / "__init__.py"}  # it holds only the version


@cache
def _imports(tree: ast.AST) -> list[ast.AST]:
    def by_name(node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "import_module"

    return [node for node in ast.walk(tree) if isinstance(node, IMPORTS) or by_name(node)]


def _imported(tree: ast.AST, package: str, root: Path, chosen: Sequence[str]) -> Iterator[str]:
    """The names of the modules that a tree may import, inside functions too."""
    for node in _imports(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level) if package or not level:
                parent = resolve_name("." * level + (module or ""), package)
                yield from (f"{parent}.{alias.name}" for alias in names)
            case ast.Call(args=[ast.Constant(value=str(module))]):
                yield module
            case ast.Call(args=[ast.JoinedStr(values=[ast.Constant(value=str(prefix)), *_])]):
                yield from _modules_of(prefix.rpartition(".")[0], root, chosen)
            case ast.Call(args=[ast.JoinedStr()]):
                yield from _modules_of(package, root, chosen)


def _modules_of(package: str, root: Path, chosen: Sequence[str]) -> list[str]:
    files = list(root.joinpath(*package.split(".")).rglob("*.py")) if package else []
    named = [file for file in files if file.stem in chosen]
    return [".".join(file.relative_to(root).with_suffix("").parts) for file in named or files]


def _used_by(function: str, body: Iterable[ast.stmt]) -> list[ast.stmt]:
    """A module's statements, without the definitions and imports that `function` cannot reach."""
    bound = {statement: _names_bound(statement) for statement in body}
    needed = {function}
    while True:
        kept = [statement for statement, names in bound.items() if not names or names & needed]
        mentioned = {n.id for part in kept for n in ast.walk(part) if isinstance(n, ast.Name)}
        if mentioned <= needed:
            return kept
        needed |= mentioned


def _names_bound(statement: ast.stmt) -> set[str]:
    """The names that a statement defines; none if it may do anything more."""
    if isinstance(statement, DEFINITIONS):
        # A decorator may enter it in a table that another function reads.
        return set() if statement.decorator_list else {statement.name}
    if isinstance(statement, IMPORTS) and statement.names[0].name != "*":
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
    return set()
