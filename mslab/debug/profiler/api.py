"""MindSpore's Profiler, and `profile`, its newer name."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any, Self

from mslab._base import checks
from mslab._base.files import atomic_write
from mslab._base.notices import say
from mslab.debug.profiler import options, report
from mslab.debug.profiler.stopwatch import Stopwatch
from mslab.listeners import active, join, quit_listening
from mslab.parallel import claims
from mslab.train.summary.record import make_folder


class Profiler:
    """Times each op of this thread, and each wait for data, from now until `analyse()`.

    Args:
        output_path: the run's folder, in which the files go to `profiler/`.
        start_profile: with False, nothing is timed until `start()` or a `with` block.
        schedule: which steps to time, as counted by `step()`.
        on_trace_ready: is called with the profiler when it stops, or a cycle of the schedule ends.
        kwargs: MindSpore's options for other devices.
    """

    def __init__(
        self,
        *,
        output_path: str | os.PathLike[str] = "./data",
        start_profile: bool = True,
        schedule: options.schedule | None = None,
        on_trace_ready: Any = None,
        **kwargs: Any,
    ) -> None:
        usable = "On a CPU it uses output_path, start_profile, schedule and on_trace_ready."
        options.check_options(type(self).__name__, kwargs, usable)
        if not isinstance(output_path, str | os.PathLike):
            raise TypeError(f"output_path must be a folder's path, but got {output_path!r:.60}.")
        if not isinstance(schedule, options.schedule | None):
            raise TypeError("schedule must be made by profiler.schedule(wait=..., active=...).")
        if on_trace_ready is not None and not callable(on_trace_ready):
            raise TypeError("on_trace_ready must be a function: tensorboard_trace_handler(folder).")
        self.__output, self.__schedule = Path(output_path).expanduser().absolute(), schedule
        if self.__output.is_file():
            raise NotADirectoryError(f"output_path must be a folder, but {output_path} is a file.")
        self.__on_ready, self.__watch = on_trace_ready, Stopwatch()
        self.__metadata: dict[str, Any] = {}
        self.__written: Path | None = None  # the profile of this stopwatch
        self.__is_started = self.__is_stale = False
        self.step_num = 0
        if checks.flag("start_profile", start_profile):
            self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: Any) -> None:
        self.stop()
        if self.__on_ready is None and self.__schedule is None:
            self._mslab_save()

    def start(self) -> None:
        """Begin timing, or go on with it."""
        if not self.__is_started:
            self.__is_started = True
            self.__follow_schedule()

    def stop(self) -> None:
        """Stop timing. The time until the next `start` is left out."""
        was_timing, self.__is_started = self.__switch_off(), False
        if was_timing and (self.__on_ready or self.__schedule):
            self.__hand_over()

    def step(self) -> None:
        """Say that a step has ended. Without a schedule, steps are noticed anyway."""
        if not self.__is_started:
            return
        self.__watch.end_step()
        if self.__schedule and self.__schedule._mslab_remaining(self.step_num) == 1:
            self.__switch_off()
            self.__hand_over()
        self.step_num += 1
        self.__follow_schedule()

    def analyse(
        self,
        offline_path: None = None,
        pretty: bool = False,
        step_list: None = None,
        mode: str = "sync",
    ) -> None:
        """Stop, and write the profile and its Chrome trace. `pretty` indents the JSON."""
        if offline_path is not None or step_list is not None:
            raise NotImplementedError(
                "analyse takes neither offline_path nor step_list here. The files that it writes "
                "need no further analysis, and start() and stop() choose the steps."
            )
        if mode not in ("sync", "async"):
            raise ValueError(f"mode must be 'sync' or 'async', but got {mode!r}.")
        self.__switch_off()
        self.__is_started &= self.__schedule is not None  # as a handler, it ends only the cycle
        self._mslab_save(pretty=pretty)

    @property
    def results(self) -> dict[str, Any]:
        """The profile so far, as it is written to the file."""
        return report.profile_of(self.__watch) | {"metadata": dict(self.__metadata)}

    def table(self, by: str = "op", rows: int = 10) -> str:
        """The slowest ops, or with `by` the slowest 'layer's or source 'line's, as text."""
        return report.table(self.results, by, checks.plain_int("rows", rows))

    def op_analyse(self, op_name: str | list[str], device_id: int | None = None) -> str:
        """The calls and times of some ops, in each layer, as JSON."""
        names = [op_name] if isinstance(op_name, str) else op_name
        if not isinstance(names, list) or not names:
            raise TypeError(f"op_name must be a name or a list of them, but got {op_name!r:.60}.")
        found: dict[str, Any] = {name: [] for name in names}
        for row in self.results["ops"]:
            for name in found.keys() & {row["op"], *row["op"].split("+")}:
                total, calls = row["seconds"] * 1e6, row["calls"]
                times = {"op_total_time(us)": total, "op_avg_time(us)": total / calls}
                found[name].append({"layer": row["layer"], "op_occurrences": calls, **times})
        return json.dumps(found | {"device_id": device_id or 0})

    def add_metadata(self, key: str, value: str) -> None:
        """Keep a note of your own in the profile."""
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError("A note's key and value are strings. Convert them with str(...).")
        self.__metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        """The same, for a value that is JSON text."""
        parsed = json.loads(value)
        self.add_metadata(key, value)
        self.__metadata[key] = parsed

    def __follow_schedule(self) -> None:
        is_due = self.__schedule is None or self.__schedule._mslab_remaining(self.step_num)
        if not is_due or self.__watch in active.get():
            return
        if self.__is_stale:
            self.__watch, self.__written, self.__is_stale = Stopwatch(), None, False
        # Running a notebook's cell again leaves the last profiler on, and it would slow this one.
        for other in active.get():
            if isinstance(other, Stopwatch):
                other.pause()
                quit_listening(other)
                say("An earlier Profiler was still running. It has been stopped.")
        join(self.__watch)

    def __switch_off(self) -> bool:
        was_timing = self.__watch in active.get()
        quit_listening(self.__watch)
        self.__watch.pause()
        return was_timing

    def __hand_over(self) -> None:
        self.__is_stale = True
        (self.__on_ready or options.tensorboard_trace_handler())(self)

    def _mslab_save(self, run: Any = None, worker: str = "", pretty: bool = False) -> None:
        folder = make_folder("output_path", Path(run or self.__output, worker))
        folder = make_folder("output_path", claims.own_folder(folder) / "profiler")
        if self.__written is None or self.__written.parent != folder:
            seconds = int(time.time())
            while (folder / f"profile.{seconds}.json").exists():
                seconds += 1
            self.__written = folder / f"profile.{seconds}.json"
        trace = self.__written.with_name(self.__written.name.replace("profile", "trace"))
        contents = {
            trace: report.trace_of(self.__watch),
            self.__written: self.results | {"trace": trace.name},  # last, as it names the other
        }
        for path, data in contents.items():
            with atomic_write(path) as file:
                file.write(json.dumps(data, indent=1 if pretty else None).encode())


class profile(Profiler):
    """The Profiler under its newer name: `with profile(on_trace_ready=...) as profiler:`."""

    def __init__(self, activities: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
