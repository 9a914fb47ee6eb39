import gc
import os
from pathlib import Path

import pytest

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="run the tests that need PostgreSQL, S3 and Ray, alone")


def pytest_configure(config):
    if config.getoption("cluster"):
        from cluster.services import LOOPBACK, RAY

        os.environ.update(LOOPBACK | RAY)  # Ray reads them when it is imported


def pytest_ignore_collect(collection_path, config):
    return True if collection_path.name == "cluster" and not config.getoption("cluster") else None


def pytest_collection_modifyitems(config, items):
    def is_for_cluster(item):
        is_embedded = item.get_closest_marker("embedded") or "start" in item.fixturenames
        return item.path.parent.name == "cluster" or (item.get_closest_marker("contract") and not is_embedded)

    if config.getoption("cluster"):
        items[:] = filter(is_for_cluster, items)


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the frameworks that the tests have imported


@pytest.fixture(scope="session")
def postgres():
    from cluster import remains, services

    with services.Postgres() as remains.RUNNING["postgres"]:
        yield remains.RUNNING["postgres"]


@pytest.fixture(scope="session")
def s3():
    from cluster import remains, services

    with services.S3() as server, pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
            patch.delenv(name, raising=False)
        for name, value in server.environment.items():
            patch.setenv(name, value)
        remains.RUNNING["s3"] = server
        yield server


@pytest.fixture(scope="session")
def corpus():
    """The folder of real agent logs, which is kept beside the repository rather than in it."""
    if not CORPUS.is_dir():
        pytest.skip("the corpus of real logs is absent (looked for ../shared/corpus)")
    return CORPUS


@pytest.fixture(params=["interpreted", "compiled", "interpreted, careful", "compiled, careful"], scope="module")
def engine(request):
    """Each way of running the matcher's kernel in turn. Careful: with the memo, the index and the path cap."""
    from footfall.tql.matching import engine

    usual = engine.TUNING
    engine.TUNING = engine.Tuning(0, "compiled" in request.param, "careful" in request.param, pairing_steps=0)
    if engine.TUNING.compile:
        import footfall.tql.matching.compiled  # noqa: F401
    yield request.param
    engine.TUNING = usual


@pytest.fixture(autouse=True)
def no_real_store(monkeypatch, tmp_path):
    """No test may touch the store of the person who runs it."""
    monkeypatch.setenv("FOOTFALL_DATA_DIR", str(tmp_path / "default-store"))
    for name in ("FOOTFALL_CATALOG_URL", "FOOTFALL_SEGMENTS_URL", "FOOTFALL_RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
