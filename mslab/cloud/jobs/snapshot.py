"""The code folder as it is when a job is submitted, as a zip file."""

import io
import os
import posixpath
import zipfile
from pathlib import Path

from mslab.cloud import keys
from mslab.cloud.jobs import records
from mslab.cloud.locations import Address, Entry, Location, is_remote, normal, refuse

MOST_BYTES, MOST_FILES = 200 * 2**20, 10_000
_NEVER = ("__pycache__", records.ARCHIVE)


def take(code: Location, boot_file: Address, apart: list[Location]) -> tuple[bytes, str]:
    """The zip file, and the boot file's name in it. What is in `apart` is no part of the code."""
    if not code.existing().is_folder:
        raise NotADirectoryError(f"{code.url} is a file. Name the folder that holds it.")
    entries = _entries(code, [*apart, Location.at(records.home())])
    boot = _boot_name(code, os.fspath(boot_file), [e.name for e in entries if not e.is_folder])
    secrets = [each.encode() for each in keys.secrets()]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for entry in entries:
            if entry.is_folder:
                archive.mkdir(entry.name)
                continue
            contents = (code / entry.name).read()
            if any(secret in contents for secret in secrets):
                raise ValueError(
                    f"{entry.name} holds one of the store's keys, and the code is kept with the "
                    "job's results. Take the key out: the job finds the keys where mslab does."
                )
            archive.writestr(entry.name, contents)
    return packed.getvalue(), boot


def _entries(code: Location, apart: list[Location]) -> list[Entry]:
    elsewhere = {each.url if each.remote else os.path.realpath(each.url) for each in apart}

    def skip(entry: Entry) -> bool:
        place = code / entry.name
        return (
            place.name.startswith(".")
            or place.name in _NEVER
            or (place.url if place.remote else os.path.realpath(place.url)) in elsewhere
            or (not place.remote and Path(place.url, "pyvenv.cfg").exists())
        )

    entries, size = [], 0
    for entry in code.walk(skip):
        entries.append(entry)
        size += entry.size
        if size > MOST_BYTES or len(entries) > MOST_FILES:
            raise ValueError(
                f"{code.url} holds more than {MOST_BYTES >> 20} MB or {MOST_FILES:,} files. "
                "Give the code a folder of its own, and put the data at the data URL."
            )
    refuse(code.obstacle(entry.name) for entry in entries)
    return entries


def _boot_name(code: Location, given: str, names: list[str]) -> str:
    """A boot file may be named from the code folder, or by its own address."""
    whole = normal(given)
    inside = whole[len(code.url) + 1 :] if whole.startswith(code.url) else ""
    for name in [inside] if is_remote(whole) else [given, inside]:
        name = posixpath.normpath(name.replace("\\", "/"))
        if name in names and name.lower().endswith(".py"):
            return name
    scripts = ", ".join([name for name in names if name.endswith(".py")][:10]) or "none"
    raise FileNotFoundError(
        f"The boot file must be a Python file in {code.url}, and {given} is none. "
        f"The Python files there: {scripts}."
    )
