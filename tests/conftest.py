import os

import pytest

collect_ignore = ["large"] + ([] if "ASSAY_TEST_DATA" in os.environ else ["external"])


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    paths = filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    monkeypatch.setenv("PYTHONPATH", ":".join(map(os.path.abspath, paths)))
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # A sanitized program has its own runtime.
    monkeypatch.delenv("ASAN_OPTIONS", raising=False)
    monkeypatch.chdir(tmp_path)
