"""The UAI result formats, and writing them so that a reader never sees half a file."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from .._basics.arrays import Floats, Ints
from .._basics.errors import InputError
from .._basics.tables import offsets

_VARIABLES_AT_ONCE = 1 << 14


def pr_text(log10_z: float) -> str:
    return f"PR\n{float(log10_z)!r}\n"


def mpe_text(assignment: Ints) -> str:
    return f"MPE\n{' '.join(map(str, [len(assignment), *assignment.tolist()]))}\n"


def mar_text(sizes: Ints, probabilities: Floats) -> Iterator[str]:
    """From every variable's probabilities, end to end; in pieces."""
    yield f"MAR\n{len(sizes)}"
    starts = offsets(sizes)
    for first in range(0, len(sizes), _VARIABLES_AT_ONCE):
        ends = starts[first : first + _VARIABLES_AT_ONCE + 1]
        words = probabilities[ends[0] : ends[-1]].astype(object)
        yield " " + " ".join(map(str, np.insert(words, ends[:-1] - ends[0], np.diff(ends))))
    yield "\n"


def printable(line: str) -> str:
    """With escapes for the control characters that a name may hold, which a terminal would obey."""
    return line if line.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def _descriptor(path: Path) -> int | None:
    """The open descriptor that the path stands for. Replacing its file would cut off what else goes there."""
    if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
        return int(path.name)
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _replaceable(path: Path) -> bool:
    """Whether the path is a regular file or none yet. Raises OSError if what is there cannot be written."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return True
    if stat.S_ISDIR(mode) or not os.access(path, os.W_OK):
        code = errno.EISDIR if stat.S_ISDIR(mode) else errno.EACCES
        raise OSError(code, os.strerror(code), str(path))
    return stat.S_ISREG(mode)


@contextlib.contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """An empty file in the directory where the path leads, which is gone afterwards."""
    draft = Path(os.path.realpath(path)).with_name(f".aoas-{secrets.token_hex(8)}")
    draft.touch(exist_ok=False)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise :class:`InputError` if :func:`write_atomically` would fail. Nothing is changed or left behind."""
    target = Path(path)
    try:
        if os.fspath(path).endswith(os.sep):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if (descriptor := _descriptor(target)) is not None:
            os.write(descriptor, b"")
        elif _replaceable(target):
            with _draft(target):
                pass
    except OSError as error:
        cause = "its directory does not exist" if error.errno == errno.ENOENT else error.strerror
        raise InputError(f"output file {path}: cannot be written: {cause}") from None


def write_atomically(path: str | os.PathLike[str], text: str | Iterable[str | bytes]) -> None:
    """Replace a file's text in one step, keeping its permissions and any symbolic link to it.

    The text may come in pieces, which may be bytes, so that it need not be in memory whole.

    A device, a pipe or an open descriptor is written in place. On failure it raises OSError, and a file
    keeps its old text.
    """
    target, parts = Path(path), [text] if isinstance(text, str) else text
    pieces = (part.encode() if isinstance(part, str) else part for part in parts)
    descriptor = _descriptor(target)
    if descriptor is not None or not _replaceable(target):
        with open(target if descriptor is None else os.dup(descriptor), "wb") as stream:
            stream.writelines(pieces)
        return
    with _draft(target) as draft:
        with draft.open("wb") as stream:
            stream.writelines(pieces)
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(os.path.realpath(target))
