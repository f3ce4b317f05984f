import asyncio
import os
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import netCDF4
import psutil
import pytest
import yaml

import lbmlib.cli
from lbmlib.study.plan import load_plan

DEFAULT = Path(__file__).parents[2] / "config/config.yaml"
WAITS = "results/tiny/waits/estimates.nc"


def wait_for(condition, run):
    while not (found := condition()):
        assert run.poll() is None, run.stdout.read()
        time.sleep(0.02)
    return found


def heed_interrupts():
    """Tests started in the background inherit an ignored Ctrl-C, unlike a user's run."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def kill_a_job(run):
    """A worker that has only just finished is replaced, so this goes on until the run ends."""
    while run.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(run.pid).children(recursive=True):
                is_a_fit = any("/fit/" in log.path for log in child.open_files())
                if is_a_fit and child.status() == psutil.STATUS_RUNNING:
                    child.kill()
        time.sleep(0.02)


def test_stopped_runs_resume_to_the_numbers_of_other_cores_and_chunks(new_study, finished):
    study, kept = new_study(), {}
    study.config["chunk_size"] = 4
    for stop in (
        lambda run: os.killpg(run.pid, signal.SIGINT),
        kill_a_job,
        lambda run: os.killpg(run.pid, signal.SIGKILL),
    ):
        run = study.start("--cores", "1", preexec_fn=heed_interrupts)
        wait_for(lambda: len(study.chunks()) > len(kept), run)  # noqa: B023
        stop(run)
        assert "Traceback" not in run.communicate()[0]
        assert run.returncode != 0
        assert kept.items() <= study.chunks().items()
        kept = study.chunks()
    assert study.jobs("--cores", "16")["fit"] == 6 - len(kept)
    assert kept.items() <= study.chunks().items()
    assert not list(study.folder.rglob("*draft*"))
    study.assert_same_numbers(finished)


def test_a_running_study_turns_its_twin_away_and_lets_another_run(new_study, finished):
    study = new_study()
    first = study.start(WAITS)
    wait_for((study.results / "study.json").exists, first)
    first.send_signal(signal.SIGSTOP)
    try:
        study.config["seed"] = 2
        refusal = study.run(WAITS, succeeds=False)
        study.config["study"] = "other"
        other = study.start(WAITS.replace("tiny", "other"))
    finally:
        first.send_signal(signal.SIGCONT)
    for run in first, other:
        output = run.communicate()[0]
        assert run.returncode == 0, output
    assert "Another run of the study 'tiny'" in refusal and "Traceback" not in refusal
    assert study.open("waits").equals(finished.open("waits"))
    assert not study.open("../other/waits").equals(finished.open("waits"))


def test_a_full_disk_leaves_no_half_result_and_an_open_result_is_replaced(copied, finished):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    with netCDF4.Dataset(copied.folder / WAITS):
        output = copied.run("--force", WAITS, succeeds=False, preexec_fn=small_disk)
        assert f"could not write {WAITS}: is the disk full" in output
        assert "Space left on this disk" in output
        assert not list(copied.results.glob("waits/*estimates*"))
        copied.run(WAITS)
    assert copied.open("waits").equals(finished.open("waits"))


def test_lbmlib_fit_says_in_one_line_that_the_disk_is_full(tmp_path):
    (tmp_path / "table.csv").write_text("1,0,7\n0,2,9\n8,6,0\n9,7,1\n")
    # The report is larger than fit.nc, and would meet the limit first.
    program = """
import resource, sys
from lbmlib import cli
from lbmlib.fit.table_model import TableModel
limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
TableModel.report = lambda *_, **__: limit() or ""
sys.exit(cli.main("fit table.csv --family poisson --max-clusters 2 --out out".split()))
"""
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert run.returncode == 1
    last = run.stderr.splitlines()[-1]  # a slow fit shows its progress first
    assert re.fullmatch(rb"lbmlib: could not write \S+fit.nc: is the disk full.*", last)
    assert b"Traceback" not in run.stderr
    assert not list((tmp_path / "out").iterdir())


def test_a_failed_job_logs_its_replicate_and_a_command_that_fails_the_same_way(new_study):
    study = new_study()
    # Its cells are not counts.
    study.config["scenarios"]["waits"] |= {"fit_family": "poisson", "statements": []}
    study.run(WAITS, succeeds=False)
    [log] = (path.read_text() for path in study.folder.glob("logs/tiny/waits/fit/**/*.log"))
    *_, error, replicate, advice = log.splitlines()
    assert replicate == "This was scenario waits, size 14 x 14, replicate 0."
    command = advice.removeprefix("Rerun it alone with: ")
    alone = subprocess.run(command, shell=True, cwd=study.folder, capture_output=True, text=True)
    assert alone.stderr.splitlines()[-1] == error


@pytest.mark.parametrize(("options", "cap"), [([], 1), (["--resources", "processors=7"], 7)])
def test_the_cap_on_processors_follows_the_affinity_unless_one_is_given(resumed, options, cap):
    def one_processor():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    output = resumed.run("--touch", "--force", WAITS, "-p", *options, preexec_fn=one_processor)
    assert re.search(rf"Provided resources: processors\D+{cap}\b", output)


def test_a_refusal_has_no_traceback_and_writes_nothing(new_study):
    study = new_study()
    study.config["study"] = "../x"
    output = study.run(succeeds=False)
    assert "study: '../x' cannot be a name" in output and "Traceback" not in output
    assert {path.name for path in study.folder.iterdir()} <= {"x.yaml", ".snakemake"}
    output = study.run("--configfile", "absent.yaml", succeeds=False)
    assert output.splitlines()[-1] == "lbmlib: cannot read absent.yaml: No such file or directory"


@pytest.mark.parametrize(
    ("top", "scenario", "reason"),
    [
        ({"scenarios": {"../x": {}}}, {}, "cannot be a name"),
        ({"datasets": {"../x": {}}}, {}, "cannot be a name"),
        ({"datasets": {"x": {"path": "no.csv", "family": "poisson"}}}, {}, "x.path: there is no"),
        ({}, {"statements": ["thm-6.1"]}, "thm-6.1 cannot be tested here, since it needs .*mle"),
        (
            {},
            {"statements": ["thm-6.2"], "missing": "1 - 2*log(n)/n"},
            "thm-6.2 cannot be tested here, .*no missing cells",
        ),
        ({}, {"sizes": [[10**6, 10**6]]}, "limits.memory_gb"),
        ({}, {"sizes": [["1e300", "1e300"]]}, "sizes"),
        ({"replicates": 10**12}, {}, "limits.memory_gb"),
        ({"limits": {"disk_gb": 0.1}}, {"sizes": [[3000, 3000]]}, "limits.disk_gb"),
        ({"replicates": 10**5, "chunk_size": 1}, {}, "chunk_size"),
        ({}, {"alpha": [["9**9**9", -1], [-2, -3]]}, "waits.alpha"),
        ({"replicates": "9**9**9"}, {}, "replicates"),
        (
            {"families": {"f": {"support": {"kind": "discrete"}, "log_partition": "9**9**9"}}},
            {},
            "families.f",
        ),
    ],
)
def test_a_study_that_cannot_run_is_refused_with_the_reason(
    new_study, monkeypatch, top, scenario, reason
):
    study = new_study()
    study.config["scenarios"]["waits"] |= scenario
    monkeypatch.chdir(study.folder)
    Path("tiny.yaml").write_text(yaml.safe_dump(study.config | top))
    with pytest.raises(ValueError, match=reason):
        load_plan([Path("tiny.yaml")], [], DEFAULT)


def test_an_interrupt_inside_the_event_loop_is_an_ordinary_one(tmp_path, monkeypatch):
    def cancelled(*_):
        raise asyncio.CancelledError

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("snakemake.cli.args_to_api", cancelled)
    assert lbmlib.cli.main(["run", "--cores", "1"]) == 130
