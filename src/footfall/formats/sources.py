"""From the paths that a user gives to units of work."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from footfall.errors import InputError
from footfall.formats.atif.layout import references, trajectory_file
from footfall.formats.claude_code.layout import session_file
from footfall.formats.files import STDIN, Excerpt
from footfall.formats.openhands.layout import conversations


class Source(msgspec.Struct, frozen=True):
    """A file to read, with the files that only make sense read together with it."""

    path: str
    size: int = 0  # bytes on disk, companions included
    named: bool = True  # false: it was found in a folder or by a glob
    companions: tuple[str, ...] = ()
    excerpt: Excerpt | None = None  # only these lines of it

    @property
    def piped(self) -> bool:
        """True for standard input and other pipes, which only the process that was given them can read."""
        return self.path == STDIN or not os.path.isfile(self.path)


def discover(paths: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """Expand folders, globs and `~`. Each file comes once, in the order given, and by name within a folder."""
    found: dict[str, Source] = {}
    for given in paths:
        for path, named in _expand(os.path.expanduser(given)):
            real = os.path.realpath(path)
            if named or real not in found:
                found[real] = Source(path, os.path.getsize(path) if os.path.isfile(path) else 0, named)
    companions: dict[str, list[Source]] = {}
    for real in list(found):
        owner = trajectory_file(Path(real), found.keys()) or session_file(Path(real), found.keys())
        if owner is not None:
            companions.setdefault(owner, []).append(found.pop(real))
    owners: dict[str, str] = {}
    for real, owner in list(references(found.keys())):
        while owner in owners:
            owner = owners[owner]
        if real in found and real != owner:
            owners[real] = owner
            companions.setdefault(owner, []).extend([found.pop(real), *companions.pop(real, ())])
    for first, *rest in conversations(list(found)):
        companions[first] = [found.pop(real, Source(real)) for real in rest]
    for owner, parts in companions.items():
        main = found[owner]
        size = main.size + sum(part.size for part in parts)
        found[owner] = Source(main.path, size, main.named, tuple(part.path for part in parts))
    return list(found.values())


def _expand(given: str) -> Iterator[tuple[str, bool]]:
    if given == STDIN or (os.path.exists(given) and not os.path.isdir(given)):
        yield given, True
        return
    matches = [given] if os.path.isdir(given) else sorted(glob.glob(given, recursive=True))
    if not matches:
        raise InputError("no such file or folder" if glob.escape(given) == given else "no file matches", given)
    for match in matches:
        yield from ((path, False) for path in _walk(match) if os.path.isfile(path))


def _walk(top: str) -> Iterator[str]:
    if not os.path.isdir(top):
        yield top
        return
    for folder, folders, names in os.walk(top, onerror=_refuse):
        folders[:] = sorted(name for name in folders if name != ".git")
        yield from (os.path.join(folder, name) for name in sorted(names))


def _refuse(error: OSError) -> None:
    raise InputError(error.strerror or str(error), error.filename)
