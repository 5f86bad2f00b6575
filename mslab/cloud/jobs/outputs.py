"""Keeping a job's train URL up to date with what its script writes."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mslab.cloud import links, transfer
from mslab.cloud.jobs.records import ARCHIVE
from mslab.cloud.places import Entry, Place, left_out


class Outputs:
    """`folder` is where the script writes: the train URL itself, unless that is in a store."""

    def __init__(self, train: Place, stand_in: Path) -> None:
        self._train = train
        self.folder = Place.at(stand_in) if train.remote else train
        self._known: dict[str, Entry] = {}  # each file as it was when it was last copied
        self._ours: set[str] = set()  # those that this job added

    def fetch(self, tick: Callable[[int], object]) -> None:
        """Bring in what earlier jobs left, so that the script can resume from it."""
        self.folder.make_folder()
        if self._train.remote and self._train.entry():
            transfer.carry_out(transfer.plan(self._train, self.folder, _no_output), tick)
            self._known = self._files()

    def send(self) -> None:
        if not self._train.remote:
            return
        files = self._files()
        for name, entry in files.items():
            if entry != self._known.get(name):
                try:
                    transfer.copy_one(transfer.Copy(self.folder / name, self._train / name, entry))
                except FileNotFoundError:
                    if Path(self.folder.url, name).exists():
                        raise
                    return self.send()  # the script has replaced it with a newer one
                if name not in self._known and not entry.is_folder:
                    self._ours.add(name)
                self._known[name] = entry
        for name in self._ours - files.keys():  # checkpoints that newer ones have replaced
            (self._train / name).remove_file()
            self._ours.remove(name)
            del self._known[name]

    def finish(self, work: Path) -> None:
        """Make sure that no result is lost when the folder `work` is deleted."""
        if not self._train.remote:
            return links.keep_what_lies_in(work, self.folder.url)
        self.send()
        if obstacles := [why for e in self._walk() if (why := self.folder.obstacle(e.name))]:
            raise left_out(obstacles)

    def _files(self) -> dict[str, Entry]:
        """What can be copied. Of the folders only the empty ones, as files bring theirs along."""
        found = [each for each in self._walk() if not self.folder.obstacle(each.name)]
        parents = {each.name.rpartition("/")[0] for each in found}
        return {each.name: each for each in found if each.name not in parents}

    def _walk(self) -> list[Entry]:
        for _ in range(5):
            with suppress(FileNotFoundError):  # a folder went while we listed
                return list(self.folder.walk(_no_output))
        raise FileNotFoundError(f"The job's folder for results, {self.folder.url}, is gone.")


def _no_output(entry: Entry) -> bool:
    name = entry.name.rpartition("/")[2]
    return entry.name == ARCHIVE or (name.startswith(".") and name.endswith(".part"))
