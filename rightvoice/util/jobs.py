"""One way to spread work: in this process, over local processes, over a Dask cluster, or as one shard of many.

Every task runs on one thread, so its result does not depend on how many workers there are.
"""

import math
import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import loky
from threadpoolctl import ThreadpoolController

from rightvoice.errors import RightVoiceError
from rightvoice.util.extras import require_extra
from rightvoice.util.parent import when_parent_dies
from rightvoice.util.progress import hide_compile_warnings, progress_bar

Task = TypeVar("Task")
Result = TypeVar("Result")

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "PRA")}
# loky takes 300 MB of growth for a leak and restarts the worker. Ours grow by design: they keep models and caches.
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(sys.maxsize)}
_WORTH_WORKERS_S = 1_800


@dataclass(frozen=True)
class Shard:
    """Part `number` of `count`, counted from 1."""

    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        number, _, count = text.partition("/")
        if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
            raise RightVoiceError(f"--shard {text}", "it is not I/N with I from 1 to N", "Write it like --shard 1/4")
        return cls(int(number), int(count))


@dataclass(frozen=True)
class Workers:
    """Who does the work. `jobs=None` means one process per core."""

    jobs: int | None = None
    scheduler: str | None = None
    shard: Shard | None = None

    @property
    def local_jobs(self) -> int:
        return self.jobs or int(loky.cpu_count())

    def if_worth_starting(self, audio_s: float) -> "Workers":
        """This process alone, if work as slow as scoring this much audio would be over before others had started."""
        return Workers(jobs=1) if audio_s < _WORTH_WORKERS_S and not self.scheduler else self

    def batch_count(self, total: float, largest: float) -> int:
        """The fewest batches of `largest` that hold `total` and give each local worker as many."""
        return self.local_jobs * math.ceil(total / largest / self.local_jobs)

    def share(self, everything: Sequence[Task]) -> list[Task]:
        """This shard's part. Pass the whole list, finished tasks too, or shards will disagree on who does what."""
        return list(everything if self.shard is None else everything[self.shard.number - 1 :: self.shard.count])

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        label: str,
        cost: Callable[[Task], float] = lambda _: 1.0,
        *,
        size: Callable[[Task], int] = lambda _: 1,
        unit: str = "item",
    ) -> Iterator[tuple[Task, Result]]:
        """Yield `(task, function(task))` as each finishes, under a progress bar.

        `function` is pickled with every task: make it a module-level function, or a `partial` of one with small
        arguments. It may run twice for one task when a cluster loses a worker. `cost` weighs the time left,
        and `size` is how many of `unit` a task holds.
        """
        if not tasks:
            return
        total, total_cost = sum(map(size, tasks)), sum(map(cost, tasks))
        with progress_bar(label, total, unit) as bar, closing(self._results(function, tasks)) as results:
            done_cost = 0.0
            for task, result in results:
                done_cost += cost(task)
                bar.update(round(total * done_cost / total_cost) - bar.n if total_cost else size(task))
                yield task, result

    def warm_up(self, prepare: Callable[[], object]) -> None:
        """Start local processes on `prepare`, such as slow imports, while this one does something else."""
        jobs = self.local_jobs
        if jobs > 1 and not self.scheduler:
            for _ in range(jobs):
                _pool(jobs).submit(prepare)

    def _results(
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Generator[tuple[Task, Result], None, None]:
        jobs = self.local_jobs
        if self.scheduler:
            yield from _on_cluster(self.scheduler, function, tasks)
        elif jobs == 1 or len(tasks) == 1:
            yield from ((task, _on_one_thread(function, task)) for task in tasks)
        else:
            yield from _on_processes(jobs, function, tasks)


def _on_one_thread(function: Callable[[Task], Result], task: Task) -> Result:
    with _thread_controller(len(sys.modules)).limit(limits=1):
        return function(task)


@lru_cache(maxsize=1)
def _thread_controller(_modules_loaded: int) -> ThreadpoolController:
    """Finding the thread pools takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


def _start_worker(parent: int) -> None:
    hide_compile_warnings()
    # A killed command must not leave workers writing into its folder.
    when_parent_dies(parent, partial(os._exit, 1))


def _pool(jobs: int) -> Any:
    """It outlives a call, so that a later step finds its imports done and its models loaded."""
    return loky.get_reusable_executor(
        max_workers=jobs, timeout=120, initializer=_start_worker, initargs=(os.getpid(),), env=_worker_environment()
    )


def _on_processes(
    jobs: int, function: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[tuple[Task, Result]]:
    pool = _pool(jobs)
    waiting = iter(tasks)
    running: dict[Future[Result], Task] = {}
    try:
        while True:
            for task in islice(waiting, 3 * jobs - len(running)):
                running[pool.submit(_in_folder, Path.cwd(), function, task)] = task
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    except loky.BrokenProcessPool as error:
        raise RightVoiceError(
            "a worker process",
            f"it died, perhaps for lack of memory ({str(error).splitlines()[0]})",
            "Run the command again with a lower --jobs: finished items are kept",
        ) from None
    finally:
        if running:
            pool.shutdown(kill_workers=True)


def _worker_environment() -> dict[str, str]:
    """Naming our own variables here makes the pool start afresh when one of them changes."""
    ours = {name: value for name, value in os.environ.items() if name.startswith("RIGHTVOICE_")}
    return ONE_THREAD | _NO_RESTARTS | ours


def _in_folder(folder: Path, function: Callable[[Task], Result], task: Task) -> Result:
    os.chdir(folder)
    return _on_one_thread(function, task)


def _on_cluster(
    address: str, function: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[tuple[Task, Result]]:
    require_extra("dask", "--scheduler")
    import distributed

    try:
        client = distributed.Client(address, timeout="10s", set_as_default=False)
    except (OSError, ValueError) as error:
        raise RightVoiceError(
            f"--scheduler {address}", f"no Dask scheduler answers there ({error})", "Start one, or check the address"
        ) from None
    with client:
        # Wrapped, so that Dask takes a task as it is and does not look inside tuples and lists for work of its own.
        futures = {client.submit(partial(_on_one_thread, function, task), key=uuid4().hex): task for task in tasks}
        for future in distributed.as_completed(list(futures), loop=client.loop):
            yield futures.pop(future), future.result()
            future.release()
