"""One run of the workflow: all that the Snakefile needs beside its rules."""

import logging
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from snakemake.utils import available_cpu_count

from lbmlib.study.plan import load_plan
from lbmlib.study.running import folder
from lbmlib.study.running.conda import environment_file
from lbmlib.study.running.jobs import Launcher
from lbmlib.study.running.store import Store
from lbmlib.study.running.terminal import Terminal

INTERRUPTED = 130  # the exit status of a command ended by Ctrl-C

UNREACHED_RATE = 100  # jobs a second: Snakemake's default limit, which a local run never meets


def any_of(names: Iterable[str]) -> str:
    """A wildcard's constraint. Without names, it matches nothing."""
    return "|".join(map(re.escape, names)) or "(?!)"


class Run:
    def __init__(self, workflow: Any, logger: logging.Logger) -> None:
        self.workflow, home = workflow, Path(workflow.basedir)
        scripts, given = home / "workflow" / "scripts", workflow.config_settings
        # Snakemake's own reading of the config has already lost repeated keys and the like.
        self.plan = load_plan(given.configfiles, given.config_args, home / "config" / "config.yaml")
        self.store = Store(self.plan, scripts)
        self.environment = str(environment_file(home))
        self.stamps = folder.Stamps(self.plan, may_renew=workflow.is_main_process)

        # More busy jobs than processors only evict each other's caches. A cluster has its own cap.
        processors = min(available_cpu_count(), workflow.resource_settings.cores or sys.maxsize)
        self.is_local = workflow.resource_settings.nodes is None
        if self.is_local and "processors" not in workflow.global_resources:
            workflow.register_resource("processors", available_cpu_count())
        self.launcher = Launcher(self.store, most_idle=2 * processors)

        self.terminal = Terminal(self.plan, workflow)
        if workflow.is_main_process:
            self.terminal.install(logger)

    @classmethod
    def or_exit(cls, workflow: Any, logger: logging.Logger) -> "Run":
        try:
            return cls(workflow, logger)
        except (ValueError, SyntaxError) as error:
            sys.exit(f"The config is refused.\n{error}")
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)

    def begin(self) -> None:
        if self.workflow.touch:
            return
        # While it limits the rate of jobs, Snakemake wakes each second for every job so far.
        limiter = self.workflow.scheduler.job_rate_limiter
        if self.is_local and limiter and limiter.max_jobs >= UNREACHED_RATE * limiter.timespan:
            self.workflow.scheduler.job_rate_limiter = None
        jobs = list(self.workflow.dag.needrun_jobs())
        # A recipe names a place that only lbmlib uses.
        outputs = [file for job in jobs if not job.wildcards.get("recipe") for file in job.output]
        logs = [file for job in jobs for file in job.log]
        try:
            folder.begin(self.plan, outputs, logs, self.store.in_use())
        except (ValueError, OSError) as error:
            sys.exit(str(error))

    def succeed(self) -> None:
        self.launcher.close()
        if not self.workflow.touch:
            folder.finish(self.plan)
            self.terminal.conclude()

    def fail(self, logs: Sequence[str]) -> None:
        self.launcher.close()
        self.terminal.close()
        lines = ["The run stopped. Finished fits are kept, and the same command resumes it."]
        if self.terminal.failures:
            # A full disk has no room for the log that would say so.
            lines.append(f"Space left on this disk: {shutil.disk_usage('.').free // 10**6:,} MB.")
        print(*lines, *(f"Snakemake's log: {log}" for log in logs), sep="\n", file=sys.stderr)
