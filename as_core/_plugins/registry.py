"""Finding plugins, and explaining those that cannot be used."""

import functools
import os
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

import attrs
import pluggy

from .._basics.errors import InputError, PluginError, suggest
from . import hooks as specifications
from .kinds import (
    Abstraction,
    Command,
    Heuristic,
    Lookahead,
    Order,
    Partitioner,
    Plugin,
    Reader,
    Resampler,
    Solver,
    ValueFunction,
)

DISTRIBUTION = "abstraction-sampling"
BUILTIN_ONLY = "AOAS_BUILTIN_ONLY"

# For each kind of name: its hook, and the classes that the hook may return. A bare function becomes the last.
KINDS: dict[str, tuple[str, tuple[type[Plugin], ...]]] = {
    "abstraction": ("as_abstractions", (Abstraction, Resampler)),
    "value function": ("as_value_functions", (ValueFunction,)),
    "partitioner": ("as_partitioners", (Partitioner,)),
    "heuristic": ("as_heuristics", (Heuristic,)),
    "look-ahead": ("as_heuristics", (Lookahead,)),
    "order": ("as_orders", (Order,)),
    "solver": ("as_solvers", (Solver,)),
    "reader": ("as_readers", (Reader,)),
    "command": ("as_commands", (Command,)),
}


@attrs.frozen
class Entry:
    """A plugin, and the package that it came from."""

    kind: str
    plugin: Plugin
    package: str
    version: str


def _provided(module: Any) -> list[tuple[str, Plugin]]:
    """Call the hooks of one module. Each has a manager of its own, so a fault is pinned on its source."""
    manager = pluggy.PluginManager("as_core")
    manager.add_hookspecs(specifications)
    manager.register(module)
    hooks: dict[str, dict[type[Plugin], str]] = {}  # for each, the kind of each class that it may return
    for kind, (hook, classes) in KINDS.items():
        hooks.setdefault(hook, {}).update(dict.fromkeys(classes, kind))
    for caller in manager.get_hookcallers(module) or ():
        if not caller.has_spec():
            raise PluginError(f"unknown hook {caller.name!r}; {suggest(caller.name, hooks)}")
    found = []
    for hook, kinds in hooks.items():
        caller = getattr(manager.hook, hook)
        answers = caller()
        if caller.get_hookimpls() and not answers:
            raise PluginError(f"{hook} returns nothing; it must return a list")
        for plugins in answers:
            if not isinstance(plugins, Iterable) or isinstance(plugins, str):
                raise PluginError(f"{hook} must return a list, not a {type(plugins).__name__}")
            for plugin in plugins:
                if not (isinstance(plugin, Plugin) and isinstance(plugin, tuple(kinds))):
                    wanted = " or ".join(cls.__name__ for cls in kinds)
                    raise PluginError(f"{hook} must list {wanted} objects, not a {type(plugin).__name__}")
                if not isinstance(plugin.name, str):
                    raise PluginError(f"{hook}: a name must be a string, not a {type(plugin.name).__name__}")
                if not (isinstance(plugin, Abstraction) or isinstance(plugin.fn, str) or callable(plugin.fn)):
                    raise PluginError(f"{plugin} must be a function or a 'module:name' string")
                found += [(kind, plugin) for cls, kind in kinds.items() if isinstance(plugin, cls)]
    if not manager.get_hookcallers(module):
        raise PluginError("it provides nothing; is @as_core.hookimpl missing?")
    return found


@attrs.frozen
class Registry:
    """The plugins that loaded, and one message for each that did not."""

    entries: tuple[Entry, ...]
    problems: tuple[str, ...]

    @classmethod
    def discover(cls, third_parties: bool = True) -> Registry:
        """Load the entry points of the group ``as_core``. Of two plugins with one name, a built-in one
        keeps it; between third parties, neither does."""
        entries, problems = [], []
        for point in metadata.entry_points(group="as_core"):
            package, version = (point.dist.name, point.dist.version) if point.dist else (point.name, "")
            if third_parties or package == DISTRIBUTION:
                try:
                    entries += [Entry(*pair, package, version) for pair in _provided(point.load())]
                except (Exception, SystemExit) as error:
                    cause = " ".join(f"{type(error).__name__}: {error}".split())
                    problems.append(f"plugin {point.name!r} of package {package} is broken: {cause}")
        claims: dict[tuple[str, str], list[Entry]] = {}
        for entry in sorted(entries, key=lambda entry: entry.package != DISTRIBUTION):
            claims.setdefault((entry.kind, entry.plugin.name.lower()), []).append(entry)
        kept = []
        for first, *others in claims.values():
            if first.package == DISTRIBUTION or not others:
                kept.append(first)
            if others:
                packages = " and ".join(entry.package for entry in (first, *others))
                outcome = "the built-in one is used" if first.package == DISTRIBUTION else "neither is used"
                problems.append(f"{first.plugin} is provided by both {packages}; {outcome}")
        return cls(tuple(kept), tuple(problems))

    def all(self, kind: str) -> list[Any]:
        """Every plugin of a kind.

        The kinds are abstraction, value function, partitioner, heuristic, look-ahead, order, solver, reader
        and command.
        """
        return [entry.plugin for entry in self.entries if entry.kind == kind]

    def find(self, kind: str, wanted: Any) -> Any:
        """A plugin from its name in any letter case, from its object, or from a bare function."""
        classes = KINDS[kind][1]
        if isinstance(wanted, classes):
            return wanted
        if callable(wanted):
            return classes[-1](getattr(wanted, "__name__", "unnamed"), wanted)
        if not isinstance(wanted, str):
            raise InputError(f"{kind} must be a name, a function or a {classes[0].__name__}, not {wanted!r}")
        for plugin in self.all(kind):
            if plugin.name.lower() == wanted.lower():
                return plugin
        raise self.unknown(kind, wanted, self.all(kind))

    @functools.cached_property
    def _by_identity(self) -> dict[int, Entry]:
        return {id(entry.plugin): entry for entry in self.entries}

    def third_parties(self, *plugins: Plugin) -> tuple[str, ...]:
        """Those of these plugins that are not built in, each with where it comes from."""
        found = [(plugin, self._by_identity.get(id(plugin))) for plugin in plugins]
        return tuple(
            f"{plugin} ({entry.package} {entry.version})" if entry else f"{plugin} (not from a package)"
            for plugin, entry in found
            if entry is None or entry.package != DISTRIBUTION
        )

    def unknown(self, kind: str, name: str, plugins: Iterable[Plugin]) -> InputError:
        """The error for a name that none of these plugins has. It may belong to one that did not load."""
        choices = suggest(name, [plugin.name for plugin in plugins])
        return InputError("; ".join([f"unknown {kind} {name!r}", choices, *self.problems]))

    def check_options(self, options: Mapping[str, Any], others: Iterable[Any] = ()) -> None:
        """Refuse a ``PLUGIN.KEY`` that no plugin reads, be it installed or among ``others``."""
        if not options:
            return
        plugins = [*(entry.plugin for entry in self.entries), *(p for p in others if isinstance(p, Plugin))]
        known = [f"{plugin.name}.{key}" for plugin in plugins for key in plugin.options]
        for key in options:
            if key not in known:
                raise InputError(f"unknown option {key!r}; {suggest(str(key), known)}")


_discover = functools.cache(Registry.discover)


def registry() -> Registry:
    """The installed plugins. With ``AOAS_BUILTIN_ONLY=1`` in the environment, third parties stay unloaded."""
    return _discover(os.environ.get(BUILTIN_ONLY, "0") in ("", "0"))
