"""The account of an import: what was read, and what was not."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from footfall.errors import InputError

MAX_CAUSES = 20  # for each file; a cause can quote the input, so there could be one for every line
OTHER_CAUSES = "other faults"


class Note(msgspec.Struct):
    """Something wrong with a file. It happened `count` times, first on `line`."""

    path: str
    line: int | None
    cause: str
    count: int = 1


class Audit(msgspec.Struct):
    files: int = 0  # logs read, sub-agent transcripts included
    passed_over: int = 0  # files in a folder that are not logs
    records: int = 0  # all that were met, skipped or not
    skipped: int = 0  # records that were broken or unknown; each is counted in a note
    spans: int = 0
    notes: list[Note] = []

    def note(self, path: str, line: int | None, cause: str, count: int = 1) -> None:
        # Files are read one after another, so a file's notes are the latest ones.
        recent = [note for note in self.notes[-MAX_CAUSES - 1 :] if note.path == path]
        causes = {note.cause: note for note in recent}
        if cause not in causes and len(recent) >= MAX_CAUSES:
            cause = OTHER_CAUSES
        if cause in causes:
            causes[cause].count += count
        else:
            self.notes.append(Note(path, line, cause, count))

    def refusal(self, reason: str, paths: Sequence[object]) -> InputError:
        """For paths that gave nothing, with the first faults that were met."""
        faults = (str(InputError(note.cause, note.path, note.line)) for note in self.notes[:10])
        return InputError("\n  ".join([reason, *faults]), ", ".join(map(str, paths[:3])) + ", …" * (len(paths) > 3))

    def merge(self, other: Audit) -> None:
        """Add the account of other files to this one."""
        self.files += other.files
        self.passed_over += other.passed_over
        self.records += other.records
        self.skipped += other.skipped
        self.spans += other.spans
        self.notes += other.notes

    def continue_with(self, later: Audit) -> None:
        """Add the account of one file's next excerpt to that of those before it."""
        self.merge(msgspec.structs.replace(later, files=later.files - self.files, notes=[]))
        for note in later.notes:
            self.note(note.path, note.line, note.cause, note.count)
