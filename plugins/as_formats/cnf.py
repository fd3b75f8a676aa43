"""Weighted DIMACS CNF, as model counters and their competitions write it."""

import math
import re
from array import array

import numpy as np

from as_core import LIMITS, Budget, InputError, Ints, Model

from .clauses import Formula, lengths_of, table_bytes
from .comments import starts_line, substituted
from .factors import immutable_model
from .numbers import NUMBER, READING, UNLIMITED, Numbers, error_at, ln
from .weights import Weights, fraction

# Every line that is not part of a clause. SATLIB ends its files with a line of "%" and a stray 0.
_DIRECTIVE = re.compile(r"[cC#xX%pPwWhHvV](?:(?<=%)\s*+0?\s*\Z|.*)")
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_PROJECTION = "projected model counting is not supported"
_MAXSAT = (
    "it is a MaxSAT problem, with weights on clauses; only counting with weights on literals is supported"
)


def _integer(word: str, what: str, low: int, high: int) -> int:
    if not _INTEGER.fullmatch(word) or not low <= int(word) <= high:
        raise InputError(f"{what} must be a whole number from {low:,} to {high:,}, not {word[:40]!r}")
    return int(word)


def _literal(word: str) -> int:
    return _integer(word, "a literal", -LIMITS.variables, LIMITS.variables)


def _log_multiplier(word: str) -> float:
    """Arjun writes a number, a fraction or, in its older versions, a power such as ``2**10``."""
    if word.startswith("2**"):
        return math.log(2) * _integer(word[3:], "the multiplier's exponent", 0, 10**15)
    return ln(fraction(word, "the multiplier"))


class _Directives:
    """What the lines around the clauses say."""

    def __init__(self) -> None:
        self.header = self.task = ""
        self.n = self.count = 0
        self.weights = Weights()
        self.log_multipliers: list[float] = []
        self.xors = array("q")
        self.projects, self.shown = False, array("q")

    def add(self, line: str) -> None:
        match words := line.lower().split():
            case ["p", "cnf" | "wcnf" as header, variables, clauses] if not self.header:
                self.header = header
                self.n = _integer(variables, "the number of variables", 0, LIMITS.variables)
                self.count = _integer(clauses, "the number of clauses", 0, LIMITS.factors)
            case ["p", "wcnf", _, _, _] | ["h", *_]:
                raise InputError(_MAXSAT)
            case ["p", "pcnf" | "pwcnf" | "wpcnf", *_] | ["vp", *_]:
                raise InputError(f"it asks for a projection, and {_PROJECTION}")
            case ["p", *_]:
                raise InputError(f"one line 'p cnf VARIABLES CLAUSES' is due, not {' '.join(words)[:40]!r}")
            case ["c", "p", "weight", literal, weight, *end] if end in ([], ["0"]):
                self.weights.add("c p weight", _literal(literal), weight)
            case ["w", literal, weight, *end] if end in ([], ["0"]):
                self.weights.add("w", _literal(literal), weight)
            case ["c", "p", "weight", *_] | ["w", *_]:
                raise InputError("a weight must be written as 'c p weight LITERAL WEIGHT 0'")
            case ["c", "weights", first, *_] if NUMBER.match(first):  # else it is a comment
                for k, weight in enumerate(words[2:]):  # of the literals 1, −1, 2, −2, …
                    self.weights.add("c weights", (k // 2 + 1) * (-1 if k % 2 else 1), weight)
            case ["c", "must", "multiply", "by", *rest]:
                if self.log_multipliers or not rest or rest[1:] not in ([], ["0"]):
                    raise InputError("there may be one line 'c MUST MULTIPLY BY N', with one real number")
                self.log_multipliers.append(_log_multiplier(rest[0]))
            case ["c", "t", "mc" | "wmc" | "pmc" | "pwmc" | "wpmc" as task]:
                self.task = task
            # The shown variables determine Arjun's optional ones, which therefore count as shown.
            case ["c", "p", "show" | "optshow", *shown] | ["c", "ind", *shown]:
                self.projects |= "optshow" not in words[:3]
                self.shown.extend(_integer(v, "a projection variable", 0, LIMITS.variables) for v in shown)
            case [first, *rest] if first[0] == "x":
                literals = [_literal(word) for word in [first[1:], *rest] if word]
                if literals.count(0) != 1 or literals[-1]:
                    raise InputError("an 'x' line must hold the literals of one XOR, and then 0")
                self.xors.extend(literals)
            case [first, *_] if first[0] not in "c#" and words not in (["%"], ["%", "0"], ["%0"]):
                raise InputError(f"a literal is non-numeric: {first[:40]!r}")

    def check(self) -> None:
        n, shown = self.n, np.asarray(self.shown)
        if not self.header:
            raise InputError("the line 'p cnf VARIABLES CLAUSES' is missing")
        if self.header == "wcnf" and not self.weights:
            raise InputError(_MAXSAT)
        shows_all = shown.max(initial=0) == n == np.count_nonzero(np.unique(shown))
        if not shows_all if self.projects else "p" in self.task:
            raise InputError(f"it asks for a projection onto some of the variables, and {_PROJECTION}")
        if self.task in ("mc", "pmc") and self.weights:
            raise InputError(
                f"it has weights, but 'c t {self.task}' asks for a count without; write 'c t wmc'"
            )
        if self.weights.keyword == "c weights" and len(self.weights) != 2 * n:
            raise InputError(
                f"'c weights' must list {2 * n} weights, two a variable, not {len(self.weights)}"
            )
        if (v := np.abs(self.xors).max(initial=0)) > n:
            raise InputError(f"an 'x' line names the unknown variable {v}; the variables are 1 to {n}")


def _split(text: str, budget: Budget) -> tuple[_Directives, Numbers]:
    """The directives, and the numbers of the clauses."""
    directives = _Directives()

    def consume(line: re.Match[str]) -> str:
        if not starts_line(line):
            return line[0]
        try:
            directives.add(line[0])
        except InputError as error:
            raise error_at(text, line.start(), str(error)) from None
        return ""

    # What is kept of a line takes a few times its length. The words of one line at a time take much more.
    total = longest = 0
    for line in _DIRECTIVE.finditer(text):
        length = line.end() - line.start()
        total, longest = total + length, max(longest, length)
    clauses, budget = substituted(text, _DIRECTIVE, consume, budget.holding(4 * total + 40 * longest))
    directives.check()
    return directives, Numbers(clauses, budget=budget)


def _clause_tokens(numbers: Numbers, directives: _Directives) -> Ints:
    """The literals of the clauses, each closed by a 0, provided that there is room for the model."""
    n, xor_lengths, most = directives.n, lengths_of(np.asarray(directives.xors)), numbers.most_left()
    weights = 100 * (n + len(directives.weights)) if directives.weights else 0
    budget = numbers.budget.holding(8 * most + 12 * n + weights + float(table_bytes(xor_lengths).sum()))
    # Before they are parsed, the clauses are taken to have equal lengths.
    count = min(max(directives.count - len(xor_lengths), 1), most)
    mean_length = np.array(max(most // max(count, 1) - 1, 0))
    budget.require(READING, size=count * int(table_bytes(mean_length)))

    tokens = numbers.remaining_integers("a literal", -n, n)
    if len(tokens) and tokens[-1] != 0:
        raise numbers.missing("the 0 that closes the last clause")
    found = len(tokens) - np.count_nonzero(tokens)
    if directives.count not in (found, found + len(xor_lengths)):
        found += len(xor_lengths)
        raise InputError(f"the 'p cnf' line promises {directives.count} clauses, but there are {found}")
    lengths, counts = np.unique(lengths_of(tokens), return_counts=True)
    work_on_longest = 300 * lengths.max(initial=0)
    budget.require(READING, size=float(counts @ table_bytes(lengths) + work_on_longest))
    return tokens


def read(text: str, budget: Budget = UNLIMITED) -> Model:
    """The file's variable v is the model's v − 1, with 1 for true. Auxiliary variables come after them."""
    directives, numbers = _split(text, budget)
    formula = Formula(directives.n, budget)
    formula.add_clauses(_clause_tokens(numbers, directives))
    del numbers  # The tables need the room.
    formula.add_xors(np.asarray(directives.xors))
    weighted, log_weights = directives.weights.log_tables(directives.n, directives.header)
    factors = formula.tables(weighted, log_weights, directives.log_multipliers)
    return immutable_model(np.full(formula.n, 2), factors)
