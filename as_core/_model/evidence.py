"""Evidence, from the names or numbers by which users give it."""

import numbers
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Protocol

from .._basics.arrays import Ints
from .._basics.errors import InputError, suggest

Observations = Mapping[Any, Any] | Iterable[str] | str

SPINS = ("-1", "+1")
"""The states of an Ising model's variables."""

_NUMERAL = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,9})?")
_TRUTH_VALUES = {"false": Decimal(0), "true": Decimal(1)}
# A name that starts with a number, after any brackets and signs: 2.5, (0, 10], <5, 5-12, ]-inf;0[.
_QUANTITY = re.compile(r"(?i)[\W_]*(\d|inf(inity)?\b)|(true|false)\Z")


class Variables(Protocol):
    """What evidence needs to know of a model."""

    @property
    def domain_sizes(self) -> Ints: ...
    @property
    def evidence(self) -> Mapping[int, int]: ...
    @property
    def names(self) -> tuple[str, ...] | None: ...
    @property
    def states(self) -> tuple[tuple[str, ...], ...] | None: ...


def _positions(labels: tuple[str, ...] | None) -> dict[str, int]:
    return {label: i for i, label in enumerate(labels or ())}


def _unknown(what: str, key: Any, labels: Iterable[str], cause: str = "") -> InputError:
    choices = suggest(str(key), labels)
    return InputError(f"unknown {what} {key!r}{cause}; {choices[:400]}{'…' * (len(choices) > 400)}")


def _position(key: Any, labels: Mapping[str, int], count: int, what: str) -> int:
    """The variable or state that ``key`` names, or else numbers from 0."""
    text = str(key)
    named = labels.get(text)
    if not isinstance(key, (str, bool)) and isinstance(key, numbers.Integral):
        number = int(key)
        if named is None or named == number:
            return number
        if 0 <= number < count:
            raise InputError(
                f"{what} {key} is ambiguous, being a position and the name at position {named}; "
                "give the name as a string"
            )
    if named is not None:
        return named
    if text.isdecimal() and len(text) < 19 and not any(label.isdecimal() for label in labels):
        return int(text)
    if labels:
        raise _unknown(what, key, labels)
    if text in ("False", "True"):
        return int(text == "True")
    raise InputError(f"unknown {what} {key!r}; the model has no names, so give its number, from 0")


def _number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMERAL.fullmatch(text) else _TRUTH_VALUES.get(text.lower())


def _state(key: Any, labels: tuple[str, ...], count: int) -> int:
    """The state that ``key`` means. Among states that are quantities a number is never a position."""
    text = str(key)
    if text in labels:
        return labels.index(text)
    number = _number(text)
    # Spins are the exception: 1 is the spin +1 either way, and 0 is the position of −1.
    if number is None or not any(map(_QUANTITY.match, labels)) or (labels == SPINS and number == 0):
        return _position(key, _positions(labels), count, "state")
    equal = [i for i, label in enumerate(labels) if _number(label) == number]
    if len(equal) != 1:
        cause = ": where the states are numbers or intervals, a number must equal just one of them"
        raise _unknown("state", key, labels, cause)
    return equal[0]


def _pairs(observations: Observations) -> Iterable[tuple[Any, Any]]:
    if hasattr(observations, "items"):
        yield from observations.items()
        return
    single = isinstance(observations, str) or not isinstance(observations, Iterable)
    for item in [observations] if single else observations:
        if not isinstance(item, str) or "=" not in item:
            raise InputError(f"evidence must be a mapping or NAME=STATE strings, not {item!r}")
        name, _, state = item.partition("=")
        yield name.strip(), state.strip()


def check_variable(model: Variables, variable: int) -> None:
    if not 0 <= variable < len(model.domain_sizes):
        raise InputError(
            f"evidence variable {variable} is out of range: "
            f"the model has {len(model.domain_sizes)} variables, numbered from 0"
        )


def _check_value(model: Variables, variable: int, value: int) -> None:
    if not 0 <= value < model.domain_sizes[variable]:
        raise InputError(
            f"evidence value {value} is out of range: "
            f"variable {variable} has {model.domain_sizes[variable]} values, numbered from 0"
        )


def check_evidence(model: Variables) -> None:
    for variable, value in model.evidence.items():
        check_variable(model, variable)
        _check_value(model, variable, value)


def find_value(model: Variables, variable: int, state: Any) -> int:
    value = _state(state, model.states[variable] if model.states else (), model.domain_sizes[variable])
    _check_value(model, variable, value)
    return value


def extended(model: Variables, observations: Observations) -> dict[int, int]:
    """The model's evidence with these observations, all by number."""
    evidence, names, n = dict(model.evidence), _positions(model.names), len(model.domain_sizes)
    for name, state in _pairs(observations):
        variable = _position(name, names, n, "variable")
        check_variable(model, variable)
        try:
            value = find_value(model, variable, state)
        except InputError as error:
            raise InputError(f"variable {name}: {error}") from None
        if evidence.setdefault(variable, value) != value:
            raise InputError(
                f"variable {name} is observed in two states, numbers {evidence[variable]} and {value}"
            )
    return evidence


def find_scopes(model: Variables, scopes: Iterable[Any], what: str) -> list[tuple[int, ...]]:
    """The numbers of the variables of each scope, which is a name or number, or a sequence of them."""
    names, n, found = _positions(model.names), len(model.domain_sizes), []
    for scope in [scopes] if isinstance(scopes, str) else scopes:
        keys = [scope] if isinstance(scope, str) or not isinstance(scope, Iterable) else list(scope)
        variables = tuple(_position(key, names, n, "variable") for key in keys)
        if not all(0 <= v < n for v in variables):
            raise InputError(
                f"{what} {scope!r} is out of range: the model has {n} variables, numbered from 0"
            )
        if len(set(variables)) < len(variables):
            raise InputError(f"{what} {scope!r} names a variable twice")
        found.append(variables)
    return found
