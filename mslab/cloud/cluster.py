"""Running functions on an existing Dask cluster, for training jobs and for the grader."""

import queue
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from mslab.cloud.extra import require

Item = TypeVar("Item")
Result = TypeVar("Result")

_EXAMPLE = "tcp://127.0.0.1:8786"


class ClusterError(ConnectionError):
    """The scheduler cannot be reached, or has no workers."""


@contextmanager
def connect(address: str, timeout: float = 10) -> Iterator[Any]:
    """A Dask client for the scheduler at `address`.

    Raises ImportError without the extra `cloud`, and ClusterError if no scheduler answers.
    """
    distributed = require("distributed")
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster itself
        raise ClusterError(f"A scheduler's address looks like {_EXAMPLE}, not {address!r}.")
    try:
        client = distributed.Client(address.strip(), timeout=timeout, set_as_default=False)
    except (OSError, ValueError, AssertionError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address} ({error}). Use the address that "
            f"`dask scheduler` printed, such as {_EXAMPLE}, and check that it still runs."
        ) from None
    try:
        yield client
    finally:
        with suppress(OSError):  # the scheduler may be gone
            client.close()


def run_all(
    client: Any, function: Callable[[Item], Result], items: Iterable[Item], patience: float = 60
) -> Iterator[tuple[Item, Result | Exception]]:
    """Yield `(item, function(item))` for each item, in the order in which they finish.

    When a worker dies, its items start again on another, so `function` must bear a second run.
    **A failure takes the place of its result**, and costs no other item: it is the exception that
    `function` raised, or Dask's KilledWorker if the item was on four workers as they died.

    `items` is read only a little ahead of the workers. Each item travels with its call, so no disk
    need be shared, but the cluster must have mslab installed. Raises ClusterError if the scheduler
    goes away, or has had no worker for `patience` seconds.
    """
    waiting, address = iter(items), client.scheduler.address
    running: dict[Any, Item] = {}
    finished: queue.SimpleQueue = queue.SimpleQueue()
    staffed = time.monotonic()
    try:
        while True:
            threads = _threads(client, address)
            if threads:
                staffed = time.monotonic()
            for item in islice(waiting, max(0, 2 * threads + 1 - len(running))):
                # Inside a partial, Dask does not search the item for tasks of its own.
                future = client.submit(partial(function, item), key=f"mslab-{uuid.uuid4().hex}")
                running[future] = item
                future.add_done_callback(finished.put)
            if not running:
                return
            if time.monotonic() - staffed > patience:
                raise ClusterError(
                    f"The scheduler at {address} has had no worker for {patience:g} s. "
                    f"Start one with `dask worker {address}`."
                )
            try:
                future = finished.get(timeout=1)
                result = _outcome(future, address)
            except queue.Empty:
                continue
            if result is _PENDING:
                future.add_done_callback(finished.put)
            else:
                yield running.pop(future), result
                future.release()
    finally:
        for future in running:
            future.release()  # so that what has not started never does


def wanted() -> Callable[[], bool]:
    """For a function under `run_all`: a test of whether anyone still waits for its result."""
    worker = require("distributed").get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state != "cancelled"  # Dask cannot stop a call, and only marks it


_PENDING: Any = object()


def _outcome(future: Any, address: str) -> Any:
    try:
        return future.result(timeout=5)
    except CancelledError:
        raise _gone(address) from None
    except Exception as error:
        # Unless the call itself failed, its result died with its worker and is computed again.
        return error if future.status == "error" else _PENDING


def _threads(client: Any, address: str) -> int:
    if client.status == "running":
        with suppress(OSError):
            return sum(client.nthreads().values())
    raise _gone(address)


def _gone(address: str) -> ClusterError:
    return ClusterError(f"The Dask scheduler at {address} went away. Start it, and try again.")
