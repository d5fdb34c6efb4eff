"""Interrupted and killed work, with real processes and a real Dask cluster on loopback."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
from support.runs import TEN, eventually, gone, simulator_of, words

from fshm.domain import InputError
from fshm.infrastructure import Command, DiskCache
from fshm.infrastructure.cluster.executors import open_executor
from fshm.services import run_simulator

# Runs from x = 6 on wait in a child process, until there is a file called "go".
DECK = """if [ {{ x | int }} -ge 6 ] && [ ! -e ../../go ]; then sleep 600 & echo $! >> ../../pids; wait; fi
echo {{ x }} >> ../../finished
echo '{"y": {{ 2 * x }}}' > results.json
"""
SCRIPT = """
import signal, sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from fshm.domain import Simulator
from fshm.infrastructure import Command, DiskCache
from fshm.infrastructure.cluster.executors import open_executor
from fshm.services import run_simulator

signal.signal(signal.SIGINT, signal.default_int_handler)
simulator = Simulator(Command(["sh", "deck.sh"], "deck.sh", folder="runs"), {"x": (0, 9)}, outputs="y")
with eval(sys.argv[1]) as executor:
    run_simulator(simulator, {"x": range(10)}, executor, DiskCache("cache"))
"""


@pytest.fixture
def simulator(tmp_path):
    (tmp_path / "deck.sh").write_text(DECK)
    return simulator_of(Command(["sh", "deck.sh"], tmp_path / "deck.sh", folder=tmp_path / "runs"))


def stalled(folder, solvers):
    """Whether so many solvers are waiting, and the six runs before them are in the cache."""
    cached = sum(key.startswith("runs/") for key in DiskCache(folder / "cache"))
    return len(words(folder / "pids")) >= solvers and cached == 6


def stop_and_resume(simulator, folder, executor, how, solvers=1):
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT, executor], cwd=folder, stderr=subprocess.DEVNULL
    ) as study:
        try:
            assert eventually(lambda: stalled(folder, solvers))
            study.send_signal(how)
            study.wait(60)
        finally:
            study.kill()
    assert eventually(lambda: all(map(gone, words(folder / "pids"))))
    (folder / "go").touch()
    runs = run_simulator(simulator, TEN, cache=DiskCache(folder / "cache"))
    assert (runs["y"] == 2 * runs["x"]).all()
    assert sorted(map(float, words(folder / "finished"))) == TEN["x"]


@pytest.mark.parametrize(
    ("executor", "how"),
    [
        ("open_executor()", signal.SIGINT),
        ("open_executor()", signal.SIGKILL),
        ("ThreadPoolExecutor(2)", signal.SIGINT),
        ("ProcessPoolExecutor(2)", signal.SIGINT),
        ("open_executor(workers=2)", signal.SIGINT),
        ("open_executor(workers=2)", signal.SIGKILL),
    ],
)
def test_an_interruption_loses_no_finished_run_and_leaves_no_solver(simulator, tmp_path, executor, how):
    stop_and_resume(simulator, tmp_path, executor, how)


def test_solvers_on_a_cluster_stop_when_their_client_is_killed(simulator, tmp_path, cluster):
    # Dask takes tasks in no fixed order, so the six that finish are made first.
    run_simulator(simulator, {"x": range(6)}, cache=DiskCache(tmp_path / "cache"))
    executor = f"open_executor(scheduler={cluster.scheduler_address!r})"
    stop_and_resume(simulator, tmp_path, executor, signal.SIGKILL, solvers=len(cluster.workers))


def test_dask_gives_the_same_table_and_survives_a_crashing_function(cluster):
    simulator = simulator_of(lambda x: os._exit(1) if x == 7 else 1 / (x - 2))
    with open_executor(scheduler=cluster.scheduler_address) as executor:
        runs = run_simulator(simulator, TEN, executor)
    pd.testing.assert_frame_equal(runs, run_simulator(simulator, TEN, time_limit=60))
    assert runs["error"].notna().sum() == 2


def test_killing_a_dask_worker_loses_no_run_and_leaves_no_solver(simulator, tmp_path, cluster):
    with cluster.get_client() as client, ThreadPoolExecutor(1) as background:
        study = background.submit(
            run_simulator, simulator, {"x": range(7)}, client, DiskCache(tmp_path / "cache")
        )
        assert eventually(lambda: words(tmp_path / "pids"))
        (tmp_path / "go").touch()
        (solver,) = words(tmp_path / "pids")
        workers = {nanny.pid for nanny in cluster.workers.values()}
        next(parent for parent in psutil.Process(int(solver)).parents() if parent.pid in workers).kill()
        runs = study.result(120)
    assert (runs["y"] == 2 * runs["x"]).all()
    assert eventually(lambda: gone(solver))


def test_workers_and_a_scheduler_together_are_refused():
    with pytest.raises(InputError, match="not both"), open_executor(2, "unused"):
        pass
