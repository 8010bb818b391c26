import os
import signal

import pytest

collect_ignore = ["large"] + ([] if "ASSAY_TEST_DATA" in os.environ else ["external"])

# A background job inherits an ignored SIGINT, and some tests end a long run with that signal.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    paths = filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    monkeypatch.setenv("PYTHONPATH", ":".join(map(os.path.abspath, paths)))
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # A sanitized program has its own runtime.
    monkeypatch.delenv("ASAN_OPTIONS", raising=False)
    monkeypatch.chdir(tmp_path)
