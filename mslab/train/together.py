"""What `Model.train` does besides its steps when several processes train together."""

from collections.abc import Iterator
from contextlib import contextmanager

from mslab.nn.reducer import start_alike
from mslab.parallel import settings, world
from mslab.parallel.settings import ParallelMode
from mslab.train.callback import RunArgs, RunContext


def count(parallel_mode: str) -> int:
    return world.here.size if parallel_mode == ParallelMode.DATA_PARALLEL else 1


@contextmanager
def no_broadcast_yet() -> Iterator[None]:
    """One rank alone may make a Model, to evaluate. So the broadcast waits for `train`."""
    wanted = settings.chosen.pop("parameter_broadcast", False)
    try:
        yield
    finally:
        if wanted:
            settings.chosen["parameter_broadcast"] = wanted


def begin(args: RunArgs) -> None:
    """Refuse shards of unequal length before the first step, and not after the last."""
    if args.device_number == 1:
        return
    steps = world.meet(f"the start of Model.train for {args.epoch_num} epochs", args.batch_num)
    if len(set(steps)) > 1:
        raise ValueError(
            "The ranks have different numbers of batches in an epoch."
            f"{world.by_rank([int(each) for each in steps])}\n"
            "Give the dataset num_shards and shard_id, which make shards of one length. After a "
            "filter, cut all shards to the shortest with dataset.take."
        )
    start_alike(args.train_network.get_parameters())


def stops(run: RunContext) -> bool:
    """Whether a callback has asked to stop. If it did so on one rank, all stop."""
    is_shared = run.original_args().device_number > 1
    if is_shared and any(world.meet("the end of a step or an epoch", run.get_stop_requested())):
        run.request_stop()
    return run.get_stop_requested()
