"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
import soundfile
from support import made_up

from rightvoice.dataset.build_folder import open_build

pytest.importorskip("distributed")


@contextmanager
def cluster(folder):
    def start(*arguments):
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *common, "--scheduler-file", folder / "scheduler.json"]
        return subprocess.Popen(
            command, cwd=folder, stderr=subprocess.DEVNULL, env=os.environ | {"OMP_NUM_THREADS": "1"}
        )

    processes = [
        start("scheduler", "--port", "0"),
        *(start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)),
    ]
    try:
        import distributed

        with distributed.Client(scheduler_file=str(folder / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads((folder / "scheduler.json").read_text())["address"], processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(cli, tmp_path):
    flags = made_up.build_flags(tmp_path)
    left_when_killed = []

    def kill_midway(worker):
        while not list(tmp_path.glob("remote/items/clip-*")) and worker.poll() is None:
            time.sleep(0.01)
        worker.kill()
        left_when_killed.append(8 - len(list(tmp_path.glob("remote/items/clip-*"))))

    def everything(name, *where):
        folder, outputs = tmp_path / name, tmp_path / f"{name}-outputs"
        for command in (
            ["build", "--seed", 3, *flags, "--clips", 8, "--out", folder],
            ["run", "pitch-gate", "--build", folder, "--outputs", outputs],
            ["score", "--system", "gate", "--build", folder, "--outputs", outputs, "--no-words"],
        ):
            result = cli(*command, *where)
            assert result.exit_code == 0, result.stderr
        assert cli("verify", "--build", folder, "--jobs", 1).exit_code == 0
        scores = [json.loads(line) for line in (folder / "scores/gate/items.jsonl").read_text().splitlines()]
        audio = [soundfile.read(outputs / f"{item.id}.wav")[0].tobytes() for item in open_build(folder)]
        return (folder / "manifest.jsonl").read_text(), audio, [(row["id"], row["tallies"]) for row in scores]

    with cluster(tmp_path) as (address, worker):
        threading.Thread(target=kill_midway, args=(worker,), daemon=True).start()
        remote = everything("remote", "--scheduler", address)
    assert left_when_killed[0] > 0
    assert remote == everything("local", "--jobs", 1)
