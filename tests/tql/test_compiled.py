import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import footfall

CACHE_PATH = "from footfall.tql.matching import pairing; print(pairing.keep_equal.stats.cache_path)"


@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_install_uses_the_users_cache_or_does_without(tmp_path, has_home):
    package, home = tmp_path / "footfall", tmp_path / "home"
    shutil.copytree(Path(footfall.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__", "static"))
    (package / "tql" / "matching" / "__pycache__").touch()  # a file in a folder's place stops root too
    home.mkdir() if has_home else home.touch()
    env = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache"), "NUMBA_CACHE_DIR": ""}
    found = subprocess.check_output([sys.executable, "-c", CACHE_PATH], cwd=tmp_path, env=env, text=True)
    assert found.startswith(str(home) if has_home else "None")
