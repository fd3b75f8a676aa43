"""The command line of the paper's C++ program, rewritten as ours."""

import re
from collections.abc import Sequence

from .._errors import InputError

OPTIONS = {
    "-fev": "--evidence",
    "-fvo": "--order",
    "-ib": "--i-bound",
    "-a": "--abstraction",
    "-nabs": "--n-abs",
    "-t": "--time",
    "-treetype": "--tree",
    "-uaiout": "--out",
    "-s": "--seed",
    "-nr": "--probes",
}
MODEL, PROPER = "-fuai", "-proper"


def _abstraction(name: str) -> str:
    name = re.sub("_dfs$", "", name, flags=re.IGNORECASE)
    return "RAND" if name.lower() == "simplerand" else name


def translate(arguments: Sequence[str]) -> list[str]:
    """Arguments that use none of their flags, or name another command than ``pr``, come back unchanged."""
    given = list(arguments[1:] if arguments and arguments[0] == "pr" else arguments)
    other_command = len(given) == len(arguments) and given and not given[0].startswith("-")
    if other_command or not any(word.lower() in (*OPTIONS, MODEL, PROPER) for word in given):
        return list(arguments)
    ours, words = ["pr", "--paper"], iter(given)
    for word in words:
        flag = word.lower()
        if not re.match("-[a-z]", flag) or flag == "-h":
            ours.append(word)
            continue
        if flag not in (*OPTIONS, MODEL, PROPER):
            raise InputError(f"the flag {word} of the authors' program is not supported; see aoas pr --help")
        value = next(words, None)
        if value is None:
            raise InputError(f"{word} needs a value")
        if flag == PROPER and value != "0":
            raise InputError(f"{word} {value} is not supported: only -proper 0 is")
        if flag == MODEL:
            ours.append(value)
        elif flag != PROPER:
            ours.append(f"{OPTIONS[flag]}={_abstraction(value) if flag == '-a' else value}")
    return ours
