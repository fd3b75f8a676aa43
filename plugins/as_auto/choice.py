"""What the clock decided in a run, from which a replay is built."""

from typing import Any

import attrs

from as_core import Settings

_NO_CAP = -1


@attrs.frozen
class Choice:
    """A field is None while it is still to be decided. The winner records its own set-up in its own
    options."""

    solver: str | None = None
    size: int | None = None
    """Of a probe, unless ``n_abs`` holds it."""
    rounds: int | None = None
    """Of simplifying."""
    i_bound: int | None = None
    """The user's cap on simplifying, which a replay must not take for the heuristic's own iB."""

    @classmethod
    def of(cls, settings: Settings) -> Choice:
        """From the options ``auto.*``, as a result records them."""
        size, rounds = (settings.option(f"auto.{key}", None, int) for key in ("size", "rounds"))
        cap = settings.option("auto.cap", settings.i_bound, int)
        return cls(settings.option("auto.solver", None, str), size, rounds, None if cap == _NO_CAP else cap)

    def options(self) -> dict[str, Any]:
        cap = _NO_CAP if self.i_bound is None else self.i_bound
        fields = {"solver": self.solver, "size": self.size, "rounds": self.rounds, "cap": cap}
        return {f"auto.{key}": value for key, value in fields.items() if value is not None}
