"""`mslab job`: submit training jobs, watch them and cancel them."""

import argparse
import re
import sys

from mslab._base.retelling import retold
from mslab._base.translation import tr, tr_later
from mslab.cloud import commands, jobs
from mslab.cloud.jobs import checks, records

_STATES = {
    "queued": tr_later("queued"),
    "running": tr_later("running"),
    "succeeded": tr_later("succeeded"),
    "failed": tr_later("failed"),
    "cancelled": tr_later("cancelled"),
}


def main(argv: list[str]) -> int:
    """Submit training jobs, watch them and cancel them."""
    parser = argparse.ArgumentParser(
        prog="mslab job",
        description=tr("A job runs a script by itself, also after the terminal has closed."),
    )
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(
        name: str, function: object, help: str, of_a_job: bool = True
    ) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=help, description=help, allow_abbrev=False)
        added.set_defaults(action=function)
        if of_a_job:
            added.add_argument("id", metavar="ID", help=tr("such as job-7, or 7"))
        return added

    _add_settings(action("submit", _submit, tr("queue a job, and print its id"), of_a_job=False))
    sweep = action(
        "sweep", _submit, tr("queue a job for each combination in a grid"), of_a_job=False
    )
    _add_settings(sweep)
    sweep.add_argument("-g", "--grid", action="append", required=True, metavar="NAME=A,B,C")
    action("list", _list, tr("show all jobs"), of_a_job=False)
    action("status", _status, tr("show a job's state and settings"))
    logs = action("logs", _logs, tr("show what a job has printed"))
    logs.add_argument(
        "-f",
        "--follow",
        action="store_true",
        help=tr("go on to its end; exit 1 unless it succeeds"),
    )
    action("cancel", _cancel, tr("end a job and all its processes"))
    again = action("resubmit", _resubmit, tr("run a job again, with its checkpoints in place"))
    again.add_argument("--time-limit", metavar="TIME", help=tr("in place of the earlier limit"))
    return commands.run(parser.parse_args(argv or ["--help"]), parser.prog)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--code-dir",
        required=True,
        metavar="URL",
        help=tr("the code: a folder, s3://... or obs://..."),
    )
    add(
        "--boot-file",
        required=True,
        metavar="FILE",
        help=tr("the script in it that starts the job"),
    )
    add("--data-url", metavar="URL", help=tr("the data; the script gets a copy as --data_url"))
    add("--train-url", required=True, metavar="URL", help=tr("where the results and the log go"))
    add(
        "-p",
        "--hyperparameter",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=tr("reaches the script as --NAME=VALUE; may be repeated"),
    )
    add("--time-limit", metavar="TIME", help=tr("such as 90s, 10m or 2h"))
    add("-n", "--processes", type=int, default=1, metavar="N", help=tr("train in N processes"))
    add("--scheduler", metavar="ADDRESS", help=tr("run on this Dask cluster, not on this computer"))


def _submit(options: argparse.Namespace) -> None:
    names = ("code_dir", "boot_file", "data_url", "train_url", "time_limit", "scheduler")
    settings = {name: getattr(options, name) for name in (*names, "processes")}
    settings["hyperparameters"] = checks.pairs(options.hyperparameter)
    if "grid" in options:
        grid = {
            name: [value.strip() for value in re.split("[,\uff0c]", values) if value.strip()]
            for name, values in checks.pairs(options.grid).items()
        }
        _announce(jobs.sweep(grid=grid, **settings))
    else:
        _announce([jobs.submit(**settings)])


def _resubmit(options: argparse.Namespace) -> None:
    _announce([jobs.resubmit(options.id, time_limit=options.time_limit)])


def _announce(ids: list[str]) -> None:
    print(*ids, sep="\n", flush=True)  # nothing else goes to stdout, so a script can read them
    print(tr("Queued. To watch: mslab job logs {job} --follow", job=ids[0]), file=sys.stderr)


def _list(options: argparse.Namespace) -> None:
    rows = [
        [
            job.id,
            tr(_STATES.get(job.state, job.state)),
            commands.moment(job.submitted),
            records.duration(job),
            records.command(job),
        ]
        for job in jobs.list_jobs()
    ]
    if rows:
        commands.print_table(
            [["ID", tr("STATE"), tr("SUBMITTED"), tr("TIME"), tr("SCRIPT")], *rows]
        )
    else:
        print(tr("No job has been submitted yet. `mslab job submit --help` says how."))


def _status(options: argparse.Namespace) -> None:
    job = jobs.status(options.id)
    facts = {
        tr("job"): job.id,
        tr("state"): tr(_STATES.get(job.state, job.state)),
        tr("reason"): retold(job.reason),
        tr("submitted"): commands.moment(job.submitted),
        tr("time"): records.duration(job),
        tr("time limit"): job.time_limit and f"{job.time_limit:g} s",
        tr("script"): records.command(job),
        tr("processes"): str(job.processes) if job.processes > 1 else "",
        tr("code"): job.code_dir,
        tr("data URL"): job.data_url,
        tr("train URL"): job.train_url,
        tr("scheduler"): job.scheduler,
        tr("log"): str(records.folder(job) / records.LOG),
    }
    commands.print_table([[name, value] for name, value in facts.items() if value])


def _logs(options: argparse.Namespace) -> int:
    if not options.follow:
        print(jobs.logs(options.id), end="")
        return 0
    for text in jobs.follow(options.id):
        print(text, end="", flush=True)
    job = jobs.status(options.id)
    if job.state == "failed" and job.reason not in jobs.logs(job.id):  # as when it was killed
        print("[mslab]", tr("Failed. {reason}", reason=retold(job.reason)))
    return int(job.state != "succeeded")


def _cancel(options: argparse.Namespace) -> None:
    job = jobs.cancel(options.id)
    if job.state == "cancelled":
        print(tr("{job} is cancelled.", job=job.id))
    elif job.state == "failed":
        print(tr("{job} had already failed.", job=job.id))
    else:
        print(tr("{job} had already succeeded.", job=job.id))
