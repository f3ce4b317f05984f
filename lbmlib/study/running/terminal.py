"""One progress bar in place of Snakemake's messages, which all stay in its log file."""

import logging
import sys
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.common import LogEvent
from tqdm import tqdm

from lbmlib.study.plan import Plan

BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"
LINE = "{desc} {percentage:3.0f}%, {elapsed} so far, {remaining} left"
LINES = 10  # of progress, where the output is not a terminal
QUIET_SECONDS = 10  # before the first of them
LOG_LINES = 20  # of a failed job's log
# Snakemake's messages that a user is waiting for, and those that only repeat a failure.
SHOWN = "Creating conda environment", "Terminating processes"
REPEATS = "Exiting because a job", "WorkflowError:\nAt least one job", "RuleException"


class Terminal(logging.Filter):
    """Filters the messages that Snakemake prints, from the moment that it starts to execute."""

    def __init__(self, plan: Plan, workflow: Any) -> None:
        self.plan, self.workflow, self.live = plan, workflow, sys.stderr.isatty()
        self.executing, self.failures, self.lines = False, 0, 0
        self.weights: dict[int, float] = {}
        self.bar: Any = None

    def install(self, logger: logging.Logger) -> None:
        """Leaves the terminal to Snakemake if an option asks for more or less than usual."""
        asked = self.workflow.output_settings
        if not (asked.dryrun or asked.verbose or asked.printshellcmds or asked.quiet):
            for handler in logger.handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        self.executing |= event == LogEvent.WORKFLOW_STARTED
        if not self.executing:
            return True
        if event == LogEvent.JOB_STARTED and self.bar is None:
            self._open()
        elif event == LogEvent.JOB_FINISHED:
            self._advance(record.__dict__["job_id"])
        elif event == LogEvent.JOB_ERROR:
            self._failed(record.__dict__["rule_name"], record.__dict__["log"])
        elif text.startswith("Nothing to be done"):
            self._say("Nothing to be done: what was asked for is up to date.")
            self.conclude()
        elif text.startswith(SHOWN) or (
            record.levelno >= logging.WARNING and not text.startswith(REPEATS)
        ):
            self._say(text)
        return False

    def _open(self) -> None:
        dag = self.workflow.dag
        self.weights = {job.jobid: job.resources.get("effort", 1) for job in dag.needrun_jobs()}
        self.bar = tqdm(
            desc=f"Study {self.plan.name}, {len(self.weights):,} jobs:",
            total=sum(self.weights.values()),
            bar_format=BAR if self.live else LINE,
            smoothing=0,
            miniters=0,
            dynamic_ncols=self.live,
            delay=0 if self.live else float("inf"),
        )

    def _advance(self, job: int) -> None:
        self.bar.update(min(self.weights.get(job, 0), self.bar.total - self.bar.n))
        reached = int(LINES * self.bar.n / self.bar.total + 1e-6)
        is_early = self.bar.format_dict["elapsed"] < QUIET_SECONDS and reached < LINES
        if not self.live and reached > self.lines and not is_early:
            self.lines = reached
            print(self.bar, file=sys.stderr)

    def _failed(self, rule: str, logs: list[str]) -> None:
        self.failures += 1
        for log in map(Path, logs):
            self._say(f"A {rule} job failed. Its log is {log}")
            if self.failures == 1 and log.exists():
                lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
                self._say("\n".join(f"  {line}" for line in lines[1:][-LOG_LINES:]))

    def _say(self, text: str) -> None:
        if self.bar is not None and self.live:
            tqdm.write(text, sys.stderr)
        else:
            print(text, file=sys.stderr)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()

    def conclude(self) -> None:
        """Ends a run that succeeded with the findings and the report's path."""
        self.close()
        front, findings = self.plan.reports / "index.html", self.plan.reports / "findings.txt"
        if self.executing and any(str(front) in job.output for job in self.workflow.dag.jobs):
            if findings.exists():
                lines = findings.read_text(encoding="utf-8").splitlines()
                self._say("\n".join(["", *(f"- {line}" for line in lines), ""]))
            self._say(f"Report: {front.absolute()}")
