"""Runs stages as processes, each within its time limit, and keeps their report and log."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from benchmarks.gpu_run.results import MARK

SECONDS_FOR_STACKS = 1


class Stage(NamedTuple):
    name: str
    seconds: float  # Its time limit.
    arguments: list[str]  # Of the Python interpreter.


class Runner:
    """Runs stages and reports on them.

    `report.json` is whole at every moment, so a run that is cut off leaves what it had.
    """

    def __init__(self, folder, environment):
        folder.mkdir(parents=True, exist_ok=True)
        self.report_path = folder / "report.json"
        self._log = (folder / "log.txt").open("w", buffering=1, encoding="utf-8")
        self._environment = environment | {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1"}
        self._began = time.monotonic()
        self._report = {}

    def run(self, stages, **heading):
        """Runs every stage, whatever became of the last. Returns whether all passed."""
        results = {stage.name: {"status": "not run"} for stage in stages}
        self._report = {"passed": False, **heading, "seconds": 0, "stages": results}
        for stage in stages:
            self._run_stage(stage, results[stage.name])
        self._report["passed"] = all(result["status"] == "passed" for result in results.values())
        self._save()
        for name, result in results.items():
            failed = [check for check, holds in result["checks"].items() if not holds]
            self._say("; ".join([f"{name}: {result['status']} in {result['seconds']} s", *failed]))
        self._say(f"The report is {self.report_path}, with the log beside it.")
        return self._report["passed"]

    def _run_stage(self, stage, result):
        result.update(status="running", limit_seconds=stage.seconds, checks={}, figures={})
        self._save()
        self._say(f"==== {stage.name}, within {stage.seconds:g} s")
        began = time.monotonic()
        process = subprocess.Popen(
            [sys.executable, *stage.arguments],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            process_group=0,  # So that the servers which it starts end with it.
        )
        reader = threading.Thread(target=self._read, args=(process.stdout, result), daemon=True)
        reader.start()
        try:
            status = "failed" if process.wait(stage.seconds) else "passed"
        except subprocess.TimeoutExpired:
            status = "timed out"
            process.send_signal(signal.SIGABRT)  # Python then prints where it was stuck.
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_FOR_STACKS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        reader.join(SECONDS_FOR_STACKS)
        if status == "passed" and not all(result["checks"].values()):
            status = "failed"
        result.update(status=status, seconds=round(time.monotonic() - began, 1))
        self._save()

    def _read(self, output, result):
        for line in output:
            self._say(line.rstrip())
            if line.startswith(MARK):
                for kind, values in json.loads(line.removeprefix(MARK)).items():
                    result[kind] |= values
                self._save()

    def _say(self, text):
        line = f"{time.monotonic() - self._began:6.1f} s  {text}"
        print(line, flush=True)
        print(line, file=self._log)

    def _save(self):
        self._report["seconds"] = round(time.monotonic() - self._began, 1)
        partial = self.report_path.with_suffix(".partial")
        partial.write_text(json.dumps(self._report, indent=2, ensure_ascii=False) + "\n", "utf-8")
        partial.replace(self.report_path)
