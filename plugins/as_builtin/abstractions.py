"""The paper's 24 abstractions, and the value functions and partitioners that they are made of."""

from as_core import Abstraction, Partitioner, Resampler, ValueFunction, hookimpl

# The paper puts the value function's name before a variant's number: equalDistQB4.
PATTERNS = ("simple{}", "minVar{}", "equalDist{}", "equalDist{}2", "equalDist{}3", "equalDist{}4", "rand{}")


@hookimpl
def as_value_functions() -> list[ValueFunction]:
    return [
        ValueFunction("HB", "as_builtin.values:hb", ("log_h",)),
        ValueFunction("HRB", "as_builtin.values:hrb", ("log_h", "log_r")),
        ValueFunction("QB", "as_builtin.values:qb"),
        ValueFunction("relCB", "as_builtin.values:relaxed_context", ("context",)),
        ValueFunction("randCB", "as_builtin.values:random_context", ("context",)),
        ValueFunction("RAND", "as_builtin.values:uniform"),
    ]


@hookimpl
def as_partitioners() -> list[Partitioner]:
    return [
        Partitioner("simple", "as_builtin.partitioners:simple", "ascending"),
        Partitioner("minVar", "as_builtin.ward:min_var", "ascending"),
        Partitioner("equalDist", "as_builtin.partitioners:equal_dist", "ascending"),
        Partitioner("equalDist2", "as_builtin.partitioners:equal_dist", "descending"),
        Partitioner("equalDist3", "as_builtin.partitioners:equal_dist3", "descending"),
        Partitioner("equalDist4", "as_builtin.partitioners:equal_dist4", "descending"),
        Partitioner("rand", "as_builtin.partitioners:rand", "descending"),
        Partitioner("byLabel", "as_builtin.partitioners:by_label", "ascending", always=True),
    ]


@hookimpl
def as_abstractions() -> list[Abstraction | Resampler]:
    return [
        *(
            Abstraction(name.format(mu), mu, name.format(""))
            for mu in ("HB", "HRB", "QB")
            for name in PATTERNS
        ),
        Abstraction("relCB", "relCB", "byLabel"),
        Abstraction("randCB", "randCB", "byLabel"),
        Abstraction("RAND", "RAND", "simple"),
        Resampler("systematic", "as_builtin.resamplers:systematic", keeps_total=True),
    ]
