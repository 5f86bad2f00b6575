"""Keeping a job's train URL up to date with what its script writes."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mslab.cloud import links, transfer
from mslab.cloud.jobs.records import ARCHIVE
from mslab.cloud.locations import Entry, Location, refuse


class Outputs:
    """`folder` is where the script writes: the train URL itself, unless that is in a store."""

    def __init__(self, train: Location, stand_in: Path) -> None:
        self._train = train
        self.folder = Location.at(stand_in) if train.remote else train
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
                    self._upload(entry)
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

    def _upload(self, entry: Entry) -> None:
        source, target = self.folder / entry.name, self._train / entry.name
        with tempfile.TemporaryDirectory(dir=Path(self.folder.url).parent) as folder:
            if not entry.is_folder:  # on Windows, the script cannot replace a file that is open
                source = Location.at(shutil.copy2(source.url, folder))
            transfer.copy_one(transfer.Copy(source, target, entry))

    def finish(self, work: Path) -> None:
        """Make sure that no result is lost when the folder `work` is deleted."""
        if not self._train.remote:
            return links.keep_what_lies_in(work, self.folder.url)
        self.send()
        refuse(self.folder.obstacle(each.name) for each in self._walk())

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


class Strays:
    """What a script writes into its working folder, which is deleted, and not to the train URL."""

    def __init__(self, folder: Path) -> None:
        self._folder = Location.at(folder)
        self._before, self._since = set(self._folder.walk()), time.time() - 2  # FAT's clock

    def rescue(self, target: Location) -> bool:
        """Copy them to `target`. Returns whether there were any."""
        found = self._folder.walk(self._is_scratch) if self._folder.entry() else ()
        copies = [
            transfer.Copy(self._folder / each.name, target / each.name, each)
            for each in found
            if not each.is_folder and not self._folder.obstacle(each.name)
        ]
        transfer.carry_out(copies)
        return bool(copies)

    def _is_scratch(self, entry: Entry) -> bool:
        place = self._folder / entry.name
        if entry.name == "cache" or place.name == "__pycache__" or links.is_link(place.url):
            return True
        is_older = (entry.modified or 0) < self._since  # a copy of the data keeps its date
        return not entry.is_folder and (is_older or entry in self._before)


def _no_output(entry: Entry) -> bool:
    name = entry.name.rpartition("/")[2]
    return entry.name == ARCHIVE or (name.startswith(".") and name.endswith((".part", ".claim")))
