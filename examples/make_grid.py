"""Write grid.uai: a 30 × 30 Ising spin glass, too wide for exact elimination in the default ten seconds."""

from pathlib import Path

import numpy as np

SIDE = 30

rng = np.random.default_rng(0)
sites = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
edges = [
    *zip(sites[:, :-1].flat, sites[:, 1:].flat, strict=True),
    *zip(sites[:-1].flat, sites[1:].flat, strict=True),
]
scopes = [(site,) for site in sites.flat] + edges
tables = [np.exp(rng.uniform(-1, 1) * np.array([1, -1])) for _ in sites.flat]
tables += [np.exp(rng.uniform(-2, 2) * np.array([1, -1, -1, 1])) for _ in edges]

lines = ["MARKOV", str(sites.size), " ".join(["2"] * sites.size), str(len(scopes))]
lines += [" ".join(map(str, [len(scope), *scope])) for scope in scopes]
lines += [" ".join([str(len(table)), *(f"{entry:.4g}" for entry in table)]) for table in tables]
Path(__file__).with_name("grid.uai").write_text("\n".join(lines) + "\n")
