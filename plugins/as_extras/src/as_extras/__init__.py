"""More abstractions. Functions are given as strings, so that Numba loads only when one is used."""

import as_core


@as_core.hookimpl
def as_partitioners() -> list[as_core.Partitioner]:
    return [as_core.Partitioner("kMeans", "as_extras.kmeans:k_means", order="ascending")]


@as_core.hookimpl
def as_value_functions() -> list[as_core.ValueFunction]:
    return [as_core.ValueFunction("tempered", "as_extras.values:tempered", options=("power",))]


@as_core.hookimpl
def as_abstractions() -> list[as_core.Abstraction | as_core.Resampler]:
    return [
        as_core.Abstraction("kMeansQB", "QB", "kMeans"),
        as_core.Resampler("threshold", "as_extras.resampling:resample", keeps_total=True),
    ]
