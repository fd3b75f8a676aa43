"""The bytes and the text of a file or of standard input, within the limits on size and the budget."""

import functools
import io
import os
import sys
from collections.abc import Iterator
from typing import IO

import numpy as np
from xopen import xopen

from .._basics.errors import InputError
from .._model.validation import LIMITS
from .._plugins.budget import Budget

STANDARD_INPUT = "-"
_DOS_END_MARK = b"\x1a"
_HOLDING = "holding its text"
_TOO_LARGE = f"it is larger than the limit of {LIMITS.file_bytes >> 20} MiB"
_EXPANDS = f"it expands beyond the limit of {LIMITS.decompressed_bytes >> 20} MiB; decompress it first"


def _with_buffers(size: int) -> int:
    """The room for this many bytes, and for the few blocks through which they are read."""
    return size + min(size, 1 << 20)


def _blocks(stream: IO[bytes], limit: int, excess: str, budget: Budget) -> Iterator[bytes]:
    for block in iter(functools.partial(stream.read, 1 << 18), b""):
        limit -= len(block)
        if limit < 0:
            raise InputError(excess)
        budget.require("reading it")
        yield block


def _gathered(blocks: Iterator[bytes], budget: Budget) -> bytes:
    """The blocks joined, if there is room for them and for their text. Those that do not fit are only
    counted, so that the refusal can say what is needed."""
    kept, size = io.BytesIO(), 0
    for block in blocks:
        size += len(block)
        if budget.affords(size=size + _with_buffers(size)):
            kept.write(block)
    budget.require(_HOLDING, size=size + _with_buffers(size))
    return kept.getvalue()


def _stored(path: str, budget: Budget) -> bytes:
    if path == STANDARD_INPUT:
        if sys.stdin is None:
            raise InputError("it is closed")
        return _gathered(_blocks(sys.stdin.buffer, LIMITS.file_bytes, _TOO_LARGE, budget), budget)
    if (size := os.path.getsize(path)) > LIMITS.file_bytes:
        raise InputError(_TOO_LARGE)
    budget.require(_HOLDING, size=size + _with_buffers(size))
    with open(path, "rb") as stream:
        return _gathered(_blocks(stream, LIMITS.file_bytes, _TOO_LARGE, budget), budget)


def _decompressed(data: bytes, budget: Budget) -> bytes:
    """A first pass keeps nothing, so that a file that expands without end costs no memory."""
    stored = io.BytesIO(data)
    try:
        with xopen(stored, "rb", threads=0) as stream:
            if stream is stored:
                return data
            size = sum(map(len, _blocks(stream, LIMITS.decompressed_bytes, _EXPANDS, budget)))
            budget.require(_HOLDING, size=len(data) + size + _with_buffers(size))
            stream.seek(0)
            return _gathered(_blocks(stream, size, _EXPANDS, budget), budget)
    except InputError, MemoryError:
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        raise InputError(f"the compressed data is damaged or cut short: {error}") from None


def read_bytes(path: str, budget: Budget) -> bytes:
    """The content, decompressed and without a DOS end mark."""
    try:
        return _decompressed(_stored(path, budget), budget).removesuffix(_DOS_END_MARK)
    except FileNotFoundError:
        raise InputError("file not found") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def _decoding_bytes(data: bytes) -> int:
    """The most that decoding takes. Python stores every character of a string at the width of the widest,
    and copies the string to widen it or to change its line ends."""
    highest = np.frombuffer(data, np.uint8).max(initial=0)
    if highest < 0x80:  # ASCII
        return len(data) * (2 if b"\r" in data else 1)
    width = 2 if highest < 0xF0 else 4  # In UTF-8, 0xF0 starts the characters beyond 16 bits.
    return 2 * width * len(data)


def decoded(data: bytes, budget: Budget) -> str:
    """UTF-8 text without a byte order mark, with every line ending as ``\\n``."""
    budget.require(_HOLDING, size=_with_buffers(len(data)) + _decoding_bytes(data))
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line}: this is not UTF-8 text; save the file as plain text in UTF-8"
        ) from None
