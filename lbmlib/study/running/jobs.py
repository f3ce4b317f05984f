"""Runs a rule's script, with the rule's named inputs, outputs and params as its options."""

import atexit
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.logging import logger
from snakemake.shell import shell

from lbmlib.study.recipes import PACKAGE
from lbmlib.study.running.conda import search_path
from lbmlib.study.running.folder import LOG_HEADER
from lbmlib.study.running.store import Store

TRIGGERS = {"code", "given", "since"}  # named in a rule only so that a change reruns it
# Rules that import much the same share their workers. One worker for all would outgrow 500 MB.
CREWS = {"simulate": "fit"} | dict.fromkeys(
    ("align", "covariance", "stack", "judge", "verdicts", "draw"), "report"
)
THREAD_LIMITS = "OMP", "OPENBLAS", "MKL", "NUMBA"


class Launcher:
    """Keeps workers between jobs: starting Python and its libraries outlasts most jobs' work."""

    def __init__(self, store: Store, most_idle: int) -> None:
        self.store, self.scripts, self.most_idle = store, store.scripts, most_idle
        self.variables = {f"{name}_NUM_THREADS": "1" for name in THREAD_LIMITS}
        self.variables["LBMLIB_RESULTS"] = str(store.plan.results)
        self._idle: list[tuple[str, subprocess.Popen[str]]] = []  # by crew, longest idle first
        self._told: set[str] = set()
        self._lock = threading.Lock()
        atexit.register(self.close)

    def __call__(
        self, rule: str, input: Any, output: Any, params: Any, log: Any, **job: Any
    ) -> None:
        """Takes the local variables of a rule's `run` block."""
        script, arguments = self.scripts / f"{rule}.py", list(_options(input, output, params))
        Path(log[0]).write_text(f"{LOG_HEADER} {rule}\n", encoding="utf-8")
        if job["conda_env"] or job["container_img"]:
            variables = self.variables | {"PYTHONPATH": str(search_path())}
            settings = [f"{name}={value}" for name, value in variables.items()]
            command = shlex.join(["env", *settings, "python", str(script), *arguments])
            shell("{command} >> {file:q} 2>&1", command=command, file=log[0], **job)
        else:
            self._in_worker(script, str(log[0]), arguments)
        try:
            with self._lock:
                self.store.confirm(job["wildcards"])
        except (ValueError, SyntaxError) as error:  # Snakemake then removes the output
            with Path(log[0]).open("a", encoding="utf-8") as file:
                print(error, file=file)
            raise WorkflowError(str(error)) from None

    def _in_worker(self, script: Path, log: str, arguments: list[str]) -> None:
        crew = CREWS.get(script.stem, script.stem)
        worker = self._take(crew) or self._start(log)
        assert worker.stdin and worker.stdout
        with suppress(BrokenPipeError):
            print(json.dumps([log, str(script), *arguments]), file=worker.stdin, flush=True)
        has_compiled = False
        while (answer := worker.stdout.readline()).strip():
            has_compiled |= "compiling" in answer
            if answer not in self._told:
                self._told.add(answer)
                logger.warning(answer.strip())
        if not answer:
            status = _stop(worker)
            if status == -signal.SIGINT:
                raise KeyboardInterrupt
            ending = f"was killed by signal {-status}" if status < 0 else "failed"
            raise WorkflowError(f"A {script.stem} job {ending}.")
        if has_compiled:  # it would keep the compiler's 200 MB
            _stop(worker)
            return
        with self._lock:
            self._idle.append((crew, worker))
            if len(self._idle) > self.most_idle:
                _stop(self._idle.pop(0)[1])

    def _take(self, crew: str) -> "subprocess.Popen[str] | None":
        with self._lock:
            for entry in reversed(self._idle):
                if entry[0] == crew and entry[1].poll() is None:
                    self._idle.remove(entry)
                    return entry[1]
        return None

    def _start(self, log: str) -> "subprocess.Popen[str]":
        environment = os.environ | self.variables
        if self.scripts.is_relative_to(PACKAGE.parent / "workflow"):
            # In a checkout, jobs run the code that the plan was made from, whatever is installed.
            paths = [str(PACKAGE.parent), environment.get("PYTHONPATH")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
        with Path(log).open("a") as errors:
            pipe = subprocess.PIPE
            return subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=errors, env=environment, text=True
            )

    def close(self) -> None:
        with self._lock:
            while self._idle:
                _stop(self._idle.pop()[1])


def _stop(worker: "subprocess.Popen[str]") -> int:
    worker.communicate()
    return worker.returncode


def _options(*sections: Mapping[str, Any]) -> Iterator[str]:
    for name, value in (item for section in sections for item in section.items()):
        if name in TRIGGERS:
            continue
        if isinstance(value, list | tuple):
            yield from (f"--{name}", *map(str, value))
        else:
            yield f"--{name}={value}"
