"""A clock that only the test moves, and a registry with the plugins of its choice."""

import types

import attrs
import pytest

import as_core
from as_core._basics import clock
from as_core._plugins import registry


@attrs.define
class StillClock:
    now: float = 0.0
    worked: float = 0.0
    pace: float = 1.0

    def work(self, seconds):
        """Take this much processor time, at the share of a core that ``pace`` says."""
        self.now, self.worked = self.now + seconds / self.pace, self.worked + seconds


@pytest.fixture
def still_clock(monkeypatch):
    still = StillClock()
    fake = types.SimpleNamespace(perf_counter=lambda: still.now, thread_time=lambda: still.worked)
    monkeypatch.setattr(clock, "time", fake)
    for pause in clock.compilation, clock.loading:  # so that it starts at 0, whatever has run before
        monkeypatch.setattr(pause, "_state", (0.0, None))
    return still


@pytest.fixture
def install(monkeypatch):
    """Add a third party's plugins to the built-in ones, or to those of them that ``keep`` accepts."""

    def add(*plugins, keep=lambda plugin: True):
        built_in = as_core.Registry.discover(third_parties=False)
        entries = [entry for entry in built_in.entries if keep(entry.plugin)]
        entries += [registry.Entry(plugin.kind, plugin, "as-other", "2.0") for plugin in plugins]
        monkeypatch.setattr(registry, "_discover", lambda _: attrs.evolve(built_in, entries=tuple(entries)))

    return add
