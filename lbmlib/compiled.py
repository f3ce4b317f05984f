"""Loops compiled by Numba: the decorator, its cache, and the threads that a large job may use."""

import fcntl
import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them run on vectors. NaN and infinity keep their meaning.
ARITHMETIC = {"reassoc", "contract", "arcp", "nsz"}
_VERSIONS: dict[str, str] = {}  # of each module that has kernels


def kernel(function: Function) -> Function:
    """Compiles the function on first use, and caches it wherever Numba can write."""
    return _compiled(function)


def leaf(function: Function) -> Function:
    """A kernel that makes no array, and so need not count references to those that it reads."""
    return _compiled(function, _nrt=False)


def inner(function: Function) -> Function:
    """A leaf that only kernels call."""
    return _compiled(function, no_cpython_wrapper=True, _nrt=False)


def maker(function: Function) -> Function:
    """A kernel that only kernels call. Without an entry from Python it compiles sooner."""
    return _compiled(function, no_cpython_wrapper=True)


def _compiled(function: Any, **options: Any) -> Any:
    # Numba's cache watches only a kernel's own file, so its name carries the rest.
    function.__qualname__ += f"_{_version(function)}"
    options |= {"fastmath": ARITHMETIC, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(function, nogil=True, **options)
    with suppress(RuntimeError):  # nowhere to write: each process compiles for itself
        dispatcher.enable_caching()
    compile_for = dispatcher.compile

    def compile_once(types: Iterable[Any]) -> Any:
        # Numba would compile a kernel again for each constant that another passes to it.
        with _one_at_a_time():
            return compile_for(tuple(map(numba.types.unliteral, types)))

    dispatcher.compile = compile_once  # type: ignore[method-assign, assignment]
    return dispatcher


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Makes processes take turns, so that one compiles a kernel and the others then load it."""
    is_outermost = not global_compiler_lock.is_locked()
    with global_compiler_lock, Path(__file__).open("rb") as this_file:
        if is_outermost:
            with suppress(OSError):  # a file system without locks
                fcntl.flock(this_file, fcntl.LOCK_EX)
        yield


def _version(function: Any) -> str:
    """A hash of the function's file, and of the versions of the kernels that the file imports."""
    if function.__module__ not in _VERSIONS:
        imported = [v for v in function.__globals__.values() if numba.extending.is_jitted(v)]
        digest = hashlib.sha256(Path(function.__code__.co_filename).read_bytes())
        digest.update(repr(sorted(ARITHMETIC)).encode())
        digest.update("".join(_VERSIONS[other.__module__] for other in imported).encode())
        _VERSIONS[function.__module__] = digest.hexdigest()[:8]
    return _VERSIONS[function.__module__]


class _Notice(event.Listener):
    """Explains the pause, once."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].__module__ in _VERSIONS:
            self.given = True
            logging.getLogger("lbmlib").warning(
                "lbmlib is compiling its kernels, which it does once."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


def threads() -> int:
    """The processors that this process may run on, or OMP_NUM_THREADS if that is fewer."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    given: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return min(int(asked) or given, given) if asked.isdigit() else given


def in_threads(work: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
    """`work` on each task, with the results in order. Kernels and NumPy release Python's lock."""
    tasks = list(tasks)
    if len(tasks) < 2 or threads() < 2:
        return [work(task) for task in tasks]
    with ThreadPoolExecutor(threads()) as pool:
        return list(pool.map(work, tasks))
