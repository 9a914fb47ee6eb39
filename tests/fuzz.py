"""Fuzzing with atheris: python tests/fuzz.py TARGET SECONDS [FOLDER OF LOGS]

A target is `tql`, `shell`, or the start of a format's title, whose files in the folder are the seeds. An input may be
refused with one of footfall's errors. Any other exception is printed once, and its input is kept in ./crashes.
"""

import json
import os
import random
import sys
import tempfile
import tomllib
import traceback
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["footfall"], exclude=["footfall.tql.matching.kernel"]):
    import footfall
    from footfall.errors import FootfallError
    from footfall.formats import Audit, Source, read, registry
    from footfall.formats.files import open_log
    from footfall.model.assembly import assemble
    from footfall.model.derivation import _derive
    from footfall.model.tools import DEFAULT, tool_facts
    from footfall.store.writing import Content
    from footfall.tql.matching import engine
    from footfall.tql.parser import parse
    from footfall.tql.printer import canonical

ROOT = Path(__file__).parents[1]
ODD = [None, True, 0, -1, 1.5, 10**30, 1e308, "", "x", "0", "\ud800", "{", "2026-13-45", [], [[]], [None], [{}], {}]
SEED_ITEMS, SEED_CHARACTERS, SEEDS = 25, 150, 24


def texts_in(value):
    if isinstance(value, str):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from texts_in(each)


def tql(_):
    engine.TUNING.compile = False
    history = footfall.load(ROOT / "examples" / "sessions" / "claude-code")

    def check(data):
        query = parse(text := data.decode(errors="replace"))
        assert canonical(parse(canonical(query))) == canonical(query)
        history.search(text, limit=1, deadline_ms=1000)

    quoted = (ROOT / "docs" / "tql.md").read_text().split("`")[1::2]
    return check, [each.encode() for each in (*quoted, *(each.query for each in history.detectors().detectors))], None


def shell(_):
    def check(data):
        command, _, result = data.decode(errors="replace").partition("\0")
        tool_facts("Bash", {"command": command}, result, folder="/work")

    cases = (tomllib.loads(path.read_text()) for path in (ROOT / "tests" / "model" / "tools").glob("*.toml"))
    texts = list(texts_in(list(cases)))
    return check, [each.encode() for each in texts] + [f"pytest\0{each}".encode() for each in texts], None


def shortened(value, rng):
    if isinstance(value, list):
        if len(value) > 1 and len(json.dumps(value)) > 8000 * len(value):  # of runs, not of steps
            value = rng.sample(value, 2)
        begin = rng.randrange(3, max(len(value) - SEED_ITEMS, 4))
        kept = value[:3] + value[begin : begin + SEED_ITEMS] + value[begin + SEED_ITEMS :][-3:]
        return [shortened(each, rng) for each in kept]
    if isinstance(value, dict):
        return {key: shortened(each, rng) for key, each in value.items()}
    return value[:SEED_CHARACTERS] if isinstance(value, str) else value


def as_file(records):
    return "\n".join(map(json.dumps, records)).encode()


def mutated(data, most, seed):
    """Changed bytes are seldom JSON, so mostly a value is changed, dropped or copied from elsewhere instead."""
    rng = random.Random(seed)
    with suppress(ValueError, IndexError, RecursionError):
        if rng.random() > 0.03:
            records, places = [json.loads(line) for line in data.splitlines()], []
            for holder in (holders := [records]):
                for key in holder if isinstance(holder, dict) else range(len(holder)):
                    places.append((holder, key))
                    holders += [holder[key]] if isinstance(holder[key], dict | list) else []
            for (holder, key), (other, at) in [rng.choices(places, k=2) for _ in range(rng.randint(1, 6))]:
                with suppress(LookupError):
                    holder[key] = json.loads(json.dumps(rng.choice(ODD) if rng.random() < 0.7 else other[at]))
                    if rng.random() < 0.15:
                        del holder[key]
            return as_file(records)[:most]
    return atheris.Mutate(data, most)


def reader(title, scratch):
    seeds, rng, path = [], random.Random(0), scratch / "log.json"
    for file in sorted(Path(sys.argv[3]).rglob("*.*"), key=lambda file: rng.random()):
        with suppress(FootfallError, ValueError, OSError), open_log(str(file), Audit()) as log:
            if len(seeds) < SEEDS and (found := registry.detect(log)) and found.title.lower().startswith(title):
                try:
                    records = [json.loads(file.read_bytes())]
                except ValueError:
                    records = [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]
                seeds.append(as_file(shortened(records, rng)))

    def check(data):
        path.write_bytes(data)
        spans = _derive(list(read(Source(str(path), named=True), Audit())), DEFAULT)
        Content.of(assemble(spans))

    return check, seeds, mutated


def main():
    target, seconds, seen = sys.argv[1].lower(), sys.argv[2], set()
    (corpus := (scratch := Path(tempfile.mkdtemp())) / "inputs").mkdir()
    check, seeds, mutator = (
        {"tql": tql, "shell": shell}[target](scratch) if target in ("tql", "shell") else reader(target, scratch)
    )
    assert seeds, f"no file in the folder is of the format {target!r}"
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)

    def one(data):
        try:
            check(data)
        except FootfallError:
            pass
        except Exception as error:
            own = [frame for frame in traceback.extract_tb(error.__traceback__) if "footfall" in frame.filename]
            if (kind := (type(error), (own and (own[-1].filename, own[-1].lineno)) or None)) not in seen:
                seen.add(kind)
                os.makedirs("crashes", exist_ok=True)
                Path("crashes", name := f"{target}-{len(seen)}").write_bytes(data)
                print(f"CRASH {name}", traceback.format_exc(-3), flush=True)

    options = [f"-max_total_time={seconds}", "-timeout=60", "-rss_limit_mb=4000", "-len_control=0"]
    atheris.Setup([sys.argv[0], *options, str(corpus)], one, **{"custom_mutator": mutator} if mutator else {})
    atheris.Fuzz()


if __name__ == "__main__":
    main()
