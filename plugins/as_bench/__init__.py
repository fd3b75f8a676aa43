"""The bench and plot commands."""

import as_core


@as_core.hookimpl
def as_commands() -> list[as_core.Command]:
    return [
        as_core.Command("bench", "as_bench.cli:bench", "Compare abstractions or solvers on many models."),
        as_core.Command("plot", "as_bench.cli_plot:plot", "Draw estimates, errors, probes and costs."),
    ]
