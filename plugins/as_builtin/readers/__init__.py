"""Built-in readers."""

import as_core
from as_core import Reader


@as_core.hookimpl
def as_readers() -> list[Reader]:
    return [
        Reader(
            "uai",
            [".uai"],
            f"{__name__}.uai:read",
            signature=r"(?i)\A\s*(MARKOV|BAYES)\s",
            options=["table_order"],
        ),
        Reader("ergo", [".erg", ".ergo"], f"{__name__}.ergo:read", signature=r"(?i)/\*\s*Probabilities"),
        Reader(
            "cnf", [".cnf", ".wcnf", ".dimacs"], f"{__name__}.cnf:read", signature=r"(?im)^[ \t]*p\s+\w*cnf\s"
        ),
        Reader(
            "xmlbif", [".xml", ".xmlbif", ".bifxml"], f"{__name__}.networks:read_xmlbif", signature=r"<BIF\b"
        ),
        Reader(
            "xdsl",
            [".xdsl"],
            f"{__name__}.networks:read_xdsl",
            signature=r"<smile\b",
            options=["table_order"],
        ),
        Reader("bif", [".bif"], f"{__name__}.networks:read_bif", signature=r"(?m)^network\b"),
        Reader("net", [".net"], f"{__name__}.networks:read_net", signature=r"(?m)^net\s*\{"),
        Reader("evidence", [".evid"], f"{__name__}.evidence:read", holds="evidence", options=["sample"]),
        Reader("order", [".ord", ".elim", ".vo"], f"{__name__}.order:read", holds="order"),
    ]
