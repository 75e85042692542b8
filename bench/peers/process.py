"""Starting a system's process, and the one routine that measures them side by side."""

import os
import pickle
import re
import subprocess
from pathlib import Path

BENCH = Path(__file__).resolve().parents[1]
ROUND = 20  # calls that one system makes before the next has its turn

OFF = {
    "ANONYMIZED_TELEMETRY": "False",  # Chroma
    "MEM0_TELEMETRY": "False",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANCEDB_LOG": "error",  # it would spend time on two deprecation notices in every search
    "PYTHONDONTWRITEBYTECODE": "",  # or else every start would compile its imports
}


class Process:
    def __init__(self, python, system, folder):
        self.system = system
        self.folder = folder  # of the store that calls go to
        places = {"PYTHONPATH": f"{BENCH}{os.pathsep}{BENCH.parent / 'src'}", "MEM0_DIR": str(folder)}
        self._child = subprocess.Popen(
            [python, "-m", "peers.worker", system],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | OFF | places,
        )

    def run(self, verb, calls):
        """For each tuple of arguments, the call's milliseconds and result, as timed in the process."""
        pickle.dump((self.folder, verb, calls), self._child.stdin)
        self._child.stdin.flush()
        if not self._child.stdout.peek(1):
            raise SystemExit(f"{self.system} failed in {verb}")
        return pickle.load(self._child.stdout)

    def peak_megabytes(self):
        # Linux only. getrusage won't do: a child inherits its parent's peak.
        status = Path(f"/proc/{self._child.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._child.communicate()


def race(processes, verb, calls):
    """Each process's milliseconds for the same calls. They take turns, so that drift falls on all alike."""
    times = {name: [] for name in processes}
    order = list(processes)
    for start in range(0, len(calls), ROUND):
        for name in order:
            answers = processes[name].run(verb, calls[start : start + ROUND])
            if any(result == [] for _, result in answers):
                raise SystemExit(f"{name} found nothing for a query, so its time would mean nothing")
            times[name] += [milliseconds for milliseconds, _ in answers]
        order.reverse()
    return times
