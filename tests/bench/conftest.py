import importlib
from pathlib import Path

import pytest


@pytest.fixture
def bench_module(monkeypatch):
    """Imports a module of bench/ by its name."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    return importlib.import_module
