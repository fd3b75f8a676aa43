"""Which names a function's bytecode reads. Each answer takes in the functions that are nested in it."""

import contextlib
import dis
import functools
from collections.abc import Iterator
from types import CodeType, FunctionType, LazyImportType

_GLOBAL, _ATTRIBUTE = dis.opmap["LOAD_GLOBAL"], dis.opmap["LOAD_ATTR"]
_IMPORT, _FILLER = dis.opmap["IMPORT_NAME"], dis.opmap["CACHE"]
_FLAG_BITS = 1  # of a load's argument, below the index of the name: see the module ``dis``


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _instructions(code: CodeType) -> Iterator[tuple[int, int]]:
    """Operations and their arguments. ``dis.get_instructions`` is too slow for the start of every run."""
    high = 0
    for operation, low in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        if operation == dis.EXTENDED_ARG:
            high = (high | low) << 8
        elif operation != _FILLER:
            yield operation, high | low
            high = 0


@functools.lru_cache(maxsize=1024)
def global_paths(code: CodeType) -> list[tuple[str, ...]]:
    """Each global that is read, with the attributes that follow it: ``("np", "random", "rand")``."""
    paths: list[list[str]] = []
    for inner in _nested(code):
        within_path = False
        for operation, argument in _instructions(inner):
            if operation == _GLOBAL:
                paths.append([inner.co_names[argument >> _FLAG_BITS]])
                within_path = True
            elif within_path and operation == _ATTRIBUTE:
                paths[-1].append(inner.co_names[argument >> _FLAG_BITS])
            else:
                within_path = False
    return list(dict.fromkeys(map(tuple, paths)))


def finish_lazy_imports(function: FunctionType) -> None:
    """Replace the stand-ins of ``lazy import`` among the globals that it reads, as running it would."""
    for name, *_ in global_paths(function.__code__):
        if isinstance(value := function.__globals__.get(name), LazyImportType):
            with contextlib.suppress(ImportError):  # the function itself will fail on it
                function.__globals__[name] = value.resolve()


def names_in(code: CodeType) -> set[str]:
    """Every name that could be an attribute's, with the strings that could be given to ``getattr``."""
    words = (word for inner in _nested(code) for word in (*inner.co_names, *inner.co_consts))
    return {word for word in words if isinstance(word, str) and word.isidentifier()}


def imports(code: CodeType) -> Iterator[str]:
    """The modules that are imported within it, and those that its ``from`` imports might name.

    A relative name has its leading dots.
    """
    for inner in _nested(code):
        if _IMPORT in inner.co_code[::2]:
            steps = [step for step in dis.get_instructions(inner) if step.opcode != dis.EXTENDED_ARG]
            for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
                if step.opcode == _IMPORT:
                    yield (module := "." * level.argval + step.argval)
                    yield from (module + "." * bool(step.argval) + name for name in members.argval or ())
