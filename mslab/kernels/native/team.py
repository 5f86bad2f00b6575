"""Running a table of jobs, with each job's tasks shared among a team of threads.

Each member starts on its own share, so that it meets the data it wrote in the job before, and then
helps the others. Nobody waits for a member to turn up: on a busy computer, whoever has a core does
the work. Waiting threads keep offering their core to other programs.
"""

from mslab.kernels.native.atomic import (
    call,
    do_task,
    flush_tiny_numbers,
    increase,
    publish,
    read,
    relax,
    restore,
    swap,
)
from mslab.kernels.native.kernel import helper, kernel
from mslab.kernels.native.vector import Words, words_at
from mslab.kernels.sizes import APART, BUSY, DONE, JOB, LEFT, ROW, SIZE, YIELD

_PATIENCE = 20_000  # looks for work before a member goes to sleep: about a millisecond


@helper
def _wait(team: Words, looks: int) -> None:
    relax()
    if looks % 128 == 127:
        call(read(team + YIELD))


@helper
def _take_tasks(team: Words, member: int, desk: int) -> int:
    size, done = read(team + SIZE), 0
    for i in range(size):
        owner = (member + i) % size
        counter = team + (LEFT + APART * owner)
        left = read(counter)
        while left > 0:
            if swap(counter, left, left - 1):  # the task is ours, and the job waits for it
                job = words_at(read(team + JOB))
                do_task(job, read(job + 1) * (owner + 1) // size - left, desk)
                done += 1
            left = read(counter)
    if done:  # only now, as each word that passes between cores costs as much as a small task
        increase(team + DONE, done)
    return done


@helper
def _run_together(team: Words, tasks: int, desk: int) -> None:
    size = read(team + SIZE)
    publish(team + JOB, desk)
    publish(team + DONE, 0)
    for member in range(size):
        count = tasks * (member + 1) // size - tasks * member // size
        publish(team + (LEFT + APART * member), count)
    _take_tasks(team, 0, desk)
    looks = 0
    while read(team + DONE) < tasks:
        _wait(team, looks)
        looks += 1


@kernel
def run_jobs(
    table: Words, count: int, arrays: Words, data_field: int, team: Words, desk: int
) -> None:
    """Each argument in `table` is a number, plus perhaps the address of one of `arrays`."""
    job, mode = words_at(desk), flush_tiny_numbers(True)
    together = read(team + SIZE) > 1 and swap(team + BUSY, 0, 1)  # else another thread has the team
    for index in range(count):
        row = table + index * ROW
        for i in range(ROW // 2):
            slot, value = read(row + 2 * i), read(row + (2 * i + 1))
            if slot >= 0:
                value += read(words_at(read(arrays + slot) + data_field))
            publish(job + i, value)
        tasks = read(job + 1)
        if together and tasks > 1:
            _run_together(team, tasks, desk)
        else:
            for task in range(tasks):
                do_task(job, task, desk)
    if together:
        publish(team + BUSY, 0)
    restore(mode)


@kernel
def work(team: Words, member: int, desk: int) -> None:
    """Do tasks until none has come for a while."""
    flush_tiny_numbers(True)
    looks = 0
    while looks < _PATIENCE:
        looks = 0 if _take_tasks(team, member, desk) else looks + 1
        _wait(team, looks)
