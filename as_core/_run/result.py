"""The answer, with how far to trust it."""

import html
import json
import math
import os
import statistics
import sys
from collections.abc import Mapping
from typing import Any, Literal

import attrs
import numpy as np

from .._basics.arrays import Floats
from .._model.extremes import require_precision
from .._plugins.settings import AGREEING_BOUNDS, Settings
from .._plugins.solutions import Solution
from .bounds import LN10, probable_bounds, standard_error
from .drawing import Drawn
from .set_up import Prepared

FORMAT_VERSION = 1


def plain(value: Any) -> Any:
    """Strict JSON's form of a value: infinities become strings, and a plugin its name."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "name", None) or getattr(value, "__name__", str(value))


@attrs.frozen(eq=False, repr=False)
class Result:
    """What :func:`estimate` returns. The fields are those of ``aoas pr --json``."""

    status: Literal["exact", "estimate", "approximation", "no_solution"]
    """``approximation``: the figure of a named solver that is neither exact nor sampled. ``no_solution``: no
    positive assignment is known, and Z = 0 is not proved."""
    log10_z: float | None
    """The answer: ``log10_mean``, or a certain bound that the mean falls outside of."""
    log10_mean: float
    """The log of the unbiased estimate."""
    clipped: bool
    """Whether ``log10_z`` differs from ``log10_mean``."""
    log10_lower: float
    log10_upper: float
    """The bounds hold together with the stated confidence, whatever the tails of the probes."""
    std_error: float | None
    """Of ``log10_z``: 0 when exact, and None unless the diagnostics support it."""
    caution: str | None
    """Why there is no error bar, and what would help."""
    tolerance_met: bool | None
    """Whether the error bar or the bounds show the precision that was asked for; None if none was."""
    solver: str
    """The solver that answered, or ``simplification``."""
    third_parties: tuple[str, ...]
    """The plugins that took part and are not built in."""
    probes: int
    nodes: int
    """The AND nodes that the probes generated, before pruning, merging or abstraction."""
    seconds: Mapping[str, float]
    """``compile``, ``setup``, ``sampling``, and ``total``, which is all but ``compile``."""
    settings: Mapping[str, Any]
    """Everything that was chosen. As keywords of :func:`estimate`, they replay the run."""
    notes: tuple[str, ...]
    """What was done, and why."""
    log_probes: Floats
    """The natural log of each probe's estimate, in order. The JSON leaves it out."""

    @property
    def ln_z(self) -> float | None:
        return None if self.log10_z is None else self.log10_z * LN10

    def to_dict(self) -> dict[str, Any]:
        """The object that ``--json`` prints."""
        fields = {field.name: getattr(self, field.name) for field in attrs.fields(Result)}
        del fields["log_probes"]
        return plain({"format_version": FORMAT_VERSION, **fields})

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def _answer(self) -> list[tuple[str, str]]:
        if self.status == "exact":
            answer = "-inf (exact: Z = 0)" if self.log10_z == -math.inf else f"{self.log10_z:.8f} (exact)"
            return [("log10 Z", answer)]
        digits = 4 if not self.std_error else min(10, max(4, 1 - math.floor(math.log10(self.std_error))))
        confidence = f"{100 * self.settings['confidence']:g}% confidence"
        bounds = ("bounds", f"{self.log10_lower:.{digits}f} to {self.log10_upper:.{digits}f} ({confidence})")
        if self.std_error is not None:
            return [
                ("log10 Z", f"{self.log10_z:.{digits}f} ± {self.std_error:.{digits}f} (one standard error)"),
                bounds,
            ]
        answer = "unknown" if self.log10_z is None else f"{self.log10_z:.4f} ({self.status})"
        return [("log10 Z", answer), bounds, ("caution", self.caution or "")]

    def _rows(self) -> list[tuple[str, str]]:
        rows, seconds = self._answer(), f"{self.seconds['total']:.2f} s"
        if self.clipped:
            rows.append(
                ("clipped", f"The probes' mean, {self.log10_mean:.4f}, lies outside a certain bound.")
            )
        if self.tolerance_met is not None:
            rows.append(
                ("precision", "The tolerance is met." if self.tolerance_met else "The tolerance is NOT met.")
            )
        if self.probes:
            rows.append(("probes", f"{self.probes:,} in {seconds}, with seed {self.settings['seed']}"))
        else:
            rows.append(("time", seconds))
        rows += [("solver", self.solver), *(("plugin", name) for name in self.third_parties)]
        return rows + [("how", note) for note in self.notes]

    def __repr__(self) -> str:
        rows = self._rows()
        labels = [
            label if label != above else ""
            for (label, _), (above, _) in zip(rows, [("", ""), *rows], strict=False)
        ]
        return "\n".join(f"{label:8} {text}" for label, (_, text) in zip(labels, rows, strict=True))

    def _repr_html_(self) -> str:
        cells = (
            f"<tr><th>{a}</th><td style='text-align:left'>{html.escape(b)}</td></tr>" for a, b in self._rows()
        )
        return f"<table>{''.join(cells)}</table>"


def error_bar(solution: Solution, drawn: Drawn) -> tuple[float | None, str | None]:
    """The standard error of the log of the mean if it is earned, and otherwise why not."""
    mean, lower = drawn.log_mean, max(solution.log_lower, drawn.log_best)
    error = standard_error(drawn.log_probes)
    slack = 2 * (error or 0.0) + 1e-12 * abs(mean)
    if mean == -math.inf:
        return None, "Every probe died, which proves nothing. More time would help, and so may more memory."
    if error is None:
        doubt, remedy = "The probes are too few or too uneven for an error bar", "More time would help"
    elif not lower - slack <= mean <= solution.log_upper + slack:
        doubt, remedy = "The probes agree, but a certain bound refutes them", "Try another solver"
    elif mean + slack < solution.log_rival:
        doubt, remedy = "The probes agree, but another sampler's lie higher", "Try more time, or another seed"
    elif standard_error(drawn.log_probes, solution.log_pilots) is None:
        doubt, remedy = "The mean has moved since the pilots", "More time would help"
    elif solution.is_untested_by(drawn.log_probes):
        doubt, remedy = "The probes all keep the same nodes, and test no others", "Compare another heuristic"
    elif solution.doubtful:
        doubt, remedy = "This sampler's probes can agree and still be wrong", "Compare another seed or solver"
    else:
        return error, None
    return None, f"{doubt}; the estimate may be low. {remedy}."


def margin(error: float, confidence: float) -> float:
    """Half the width of the interval that this standard error gives."""
    return error * statistics.NormalDist().inv_cdf((1 + confidence) / 2)


def summarise(
    prepared: Prepared, drawn: Drawn | None, settings: Settings, seconds: Mapping[str, float]
) -> Result:
    """The result of a prepared model and the probes drawn from it; ``drawn`` is None if none are needed."""
    solution, error, caution = prepared.solution, None, None
    chosen = {**attrs.asdict(settings, recurse=False), **solution.settings}
    chosen["options"] = {**settings.options, **solution.settings.get("options", {})}
    lower, upper = solution.log_lower, solution.log_upper
    status: Any
    if drawn is None:
        assert solution.log_z is not None
        answer = mean = solution.log_z
        if solution.approximate:
            status, caution = "approximation", "This solver is neither exact nor unbiased."
        else:
            status, lower, upper, error = "exact", answer, answer, 0.0
    else:
        chosen |= {"probes": len(drawn.log_probes) or None, "time": None, "tolerance": None}
        mean, lower = drawn.log_mean, max(lower, drawn.log_best)
        answer, cap = min(max(mean, lower), upper), getattr(solution.sampler, "log_cap", math.inf)
        probable = probable_bounds(drawn.log_probes[: drawn.consecutive], cap, settings.confidence)
        lower, upper = min(max(lower, probable[0]), answer), max(min(upper, probable[1]), answer)
        status = "estimate" if answer > -math.inf else "no_solution"
        error, caution = error_bar(solution, drawn)
        if error is None and (gap := solution.log_upper - solution.log_lower) <= AGREEING_BOUNDS * LN10:
            error, caution = max(gap / 2, sys.float_info.epsilon), None  # the answer lies between them
    require_precision(answer, prepared.log_constant, posterior=prepared.query != "z")
    precision = upper - lower if error is None else margin(error, settings.confidence)

    def in_log10(log: float) -> float:
        return (log + prepared.log_constant) / LN10

    return Result(
        status=status,
        log10_z=None if status == "no_solution" else in_log10(answer),
        log10_mean=in_log10(mean),
        clipped=bool(answer != mean),
        log10_lower=in_log10(lower),
        log10_upper=in_log10(upper),
        std_error=None if error is None else error / LN10,
        caution=caution,
        tolerance_met=bool(precision <= settings.tolerance * LN10) if settings.tolerance else None,
        solver=solution.solver,
        third_parties=tuple(dict.fromkeys(solution.third_parties)),
        probes=len(drawn.log_probes) if drawn else 0,
        nodes=drawn.nodes if drawn else 0,
        seconds=seconds,
        settings=chosen,
        notes=solution.notes,
        log_probes=drawn.log_probes + prepared.log_constant if drawn else np.empty(0),
    )
