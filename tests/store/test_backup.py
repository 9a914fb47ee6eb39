"""Backups of a store in use, and the checking of a store's files."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from spans import llm, run, sample_sessions, write
from store.harness import add_packs, assert_holds, on_disk, strays

import footfall
from footfall.model import derivation
from footfall.store import backup

SPANS = sample_sessions()


@pytest.fixture
def filled(history):
    add_packs(history, SPANS[:8], SPANS[8:16])
    history.add(SPANS[16:])
    return history


def execute(folder, statement, *values):
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as sql, sql:
        return sql.execute(statement, values).fetchall()


def faults(history):
    result = history.verify()
    assert result.ok == (not result.damage)
    return {os.path.basename(damage.file): damage.fault for damage in result.damage}


def test_a_backup_is_a_private_store_with_all_that_was_acknowledged(filled, tmp_path):
    result = filled.backup(copy := tmp_path / "new" / "copy")
    assert (result.packs, result.spans, strays(copy)) == (2, len(SPANS), set())
    assert os.name != "posix" or not any(path.stat().st_mode & 0o077 for path in (copy, *copy.rglob("*")))
    with footfall.open(copy) as restored:
        checked = restored.verify()
        assert (checked.ok, checked.spans, checked.journal_spans) == (True, 16, len(SPANS) - 16)
        assert_holds(restored, SPANS)


def test_packs_that_are_replaced_during_a_backup_are_still_copied(filled, folder, tmp_path, monkeypatch):
    def compact_then_copy(entries, *folders):
        with footfall.open(folder) as other:
            add_packs(other, run("later", llm()))
            other.store.compact(thoroughly=True)
            assert not {entry.name for entry in other.store.state().entries} >= {entry.name for entry in entries}
        return copy_packs(entries, *folders)

    copy_packs = backup.copy_packs
    monkeypatch.setattr(backup, "copy_packs", compact_then_copy)
    filled.backup(tmp_path / "copy")
    with footfall.open(tmp_path / "copy") as restored:
        assert restored.verify().ok
        assert_holds(restored, SPANS)


def test_a_backup_remembers_erasures_and_imports(history, tmp_path):
    path = write(tmp_path / "a.jsonl", run("gone", llm(says="the-secret")) + SPANS)
    history.import_files(path)
    history.erase(run="gone")
    history.backup(tmp_path / "copy")
    assert on_disk(tmp_path / "copy", "the-secret") == {}
    with footfall.open(tmp_path / "copy") as restored:
        assert restored.import_files(path).files_unchanged == 1
        restored.add(run("gone", llm()))
        assert_holds(restored, SPANS)


def test_a_backup_replaces_nothing(filled, folder, tmp_path):
    (full := tmp_path / "full").mkdir()
    (full / "precious").write_text("x")
    for place in (full, full / "precious", folder, folder / "packs" / "inner"):
        with pytest.raises(footfall.UsageError):
            filled.backup(place)
    assert [path.name for path in full.iterdir()] == ["precious"]
    with pytest.raises(footfall.StoreError, match="cannot back up"):
        filled.backup(full / "precious" / "below")


@pytest.mark.parametrize("suffix", [".runs.parquet", ".spans.parquet", ".payloads.zst"])
def test_each_damaged_file_is_named_and_never_backed_up(filled, folder, tmp_path, suffix):
    one, other = (folder / "packs").glob("*" + suffix)
    data = one.read_bytes()
    one.write_bytes(data[:50] + bytes([data[50] ^ 1]) + data[51:])
    assert faults(filled) == {one.name: "its checksum is wrong"}
    with pytest.raises(footfall.StoreError, match=f"{one.name} is damaged"):
        filled.backup(tmp_path / "copy")
    assert not (tmp_path / "copy").exists()
    one.write_bytes(data[:50])
    other.unlink()
    assert faults(filled) == {one.name: f"it has 50 bytes, and should have {len(data):,}", other.name: "it is missing"}


def test_row_counts_must_agree_with_the_catalog(filled, folder):
    (name, entry), _ = execute(folder, "SELECT name, entry FROM packs")
    execute(folder, "UPDATE packs SET entry = ? WHERE name = ?", json.dumps(json.loads(entry) | {"spans": 9}), name)
    execute(folder, "UPDATE store SET version = version + 1")
    assert faults(filled) == {name + ".runs.parquet": "it has 8 spans, and should have 9"}


def test_a_batch_of_the_journal_that_does_not_decode(filled, folder):
    execute(folder, "UPDATE journal SET body = substr(body, 1, 40)")
    assert "batch 3 of the journal cannot be read" in faults(filled)["catalog.sqlite"]


def test_a_catalog_that_is_older_than_the_packs_is_refused_and_they_are_kept(history, folder):
    add_packs(history, SPANS)
    history.close()
    execute(folder, "DELETE FROM packs")
    execute(folder, "UPDATE store SET epoch = 0")
    with pytest.raises(footfall.StoreError, match="older than the packs"):
        footfall.open(folder)
    assert len(strays(folder)) == 3


def test_underived_spans_are_reported_but_are_no_damage(history, monkeypatch):
    monkeypatch.setattr(derivation, "_derive", None)
    add_packs(history, SPANS[:2])
    history.add(SPANS[2:5])
    result = history.verify()
    assert (result.ok, result.underived_spans) == (True, 5)
