"""A process that runs script after script, so that their imports are paid for once.

Each line of its input is a job, as JSON: the log's path, the script's, and its arguments. It
answers with what lbmlib has to tell the user, if anything, and then an empty line. A job that fails
ends the process, with the traceback in that job's log.
"""

import gc
import json
import logging
import os
import runpy
import signal
import sys
from pathlib import Path


def serve() -> None:
    jobs, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C stops compiled code too
    logging.getLogger("lbmlib").addHandler(logging.StreamHandler(answers))
    for job in jobs:
        log, script, *arguments = json.loads(job)
        with Path(log).open("a") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        sys.argv = [script, *arguments]
        runpy.run_path(script, run_name="__main__")
        sys.stdout.flush()
        # What survives is mostly modules: later collections need not walk through them again.
        gc.collect()
        gc.freeze()
        print(file=answers, flush=True)
    os._exit(0)  # unloading the libraries would take longer than many a job


if __name__ == "__main__":
    serve()
