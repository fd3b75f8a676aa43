"""The UAI model format."""

import re

import numpy as np

import as_core


def read(text: str) -> as_core.Model:
    numbers = np.fromstring(re.sub("#.*", "", text).split(None, 1)[1], sep=" ")
    n = int(numbers[0])
    at, scopes, tables = n + 2, [], []
    for parts in (scopes, tables):
        for _ in range(int(numbers[n + 1])):
            parts.append(numbers[at + 1 : at + 1 + int(numbers[at])])
            at += 1 + int(numbers[at])
    return as_core.Model.from_factors(numbers[1 : n + 1], zip(scopes, tables, strict=True))
