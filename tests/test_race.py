"""The timed race and the deadline, among made-up solvers on a clock that only their work moves."""

import math
import types

import attrs
import numpy as np
import pytest

import as_core
from as_auto.field import Field
from as_auto.pilots import Entrant, pilot, ranked
from as_core import Probes, Solution, Solver
from helpers import brute_force, grid_model

MODEL = as_core.Model.from_ising(np.zeros(12), np.random.default_rng(0).normal(0, 1, (12, 12)))
LOG_Z = brute_force(MODEL)


@attrs.frozen
class LogNormal:
    """Its log probes have the variance ``variance / size``, and miss all but ``exp(-short)`` of Z."""

    clock: object
    variance: float
    short: float = 0.0
    size: int = 1
    unit_seconds: float = 1e-3

    def resized(self, size):
        return attrs.evolve(self, size=size)

    def draw(self, seed, first, count, stop):
        self.clock.work(count * self.size * self.unit_seconds)
        noise = np.array([as_core.generator(seed, i).normal() for i in range(first, first + count)])
        variance = self.variance / self.size
        return Probes(LOG_Z - self.short - variance / 2 + math.sqrt(variance) * noise)


@pytest.fixture
def race(still_clock, install):
    """Race made-up solvers, each a function from the seconds that it is offered to its sampler."""
    offers = []

    def solver(name, make):
        def solve(model, settings, budget):
            offers.append((name, budget.left()))
            sampler = make(budget.work_left())
            still_clock.work(budget.work_left() if sampler else 0)
            return sampler and Solution(sampler=sampler)

        return Solver(name, solve, general=True)

    def run(others=(), named=None, **makers):
        solvers = [solver(name, make) for name, make in makers.items()]
        install(*solvers, *others, keep=lambda plugin: plugin.kind != "solver" or not plugin.raced)
        return as_core.estimate(MODEL, time=100, i_bound=1, workers=1, seed=0, solver=named), offers

    return run


@pytest.mark.parametrize("pace", [1, 0.5, 0.2])
def test_the_best_sampler_wins_and_earns_an_error_bar_on_a_busy_machine_too(pace, race, still_clock):
    still_clock.pace = pace
    result, _ = race(
        uneven=lambda _: LogNormal(still_clock, 3000),
        even=lambda _: LogNormal(still_clock, 10),
        low=lambda _: LogNormal(still_clock, 0.1, short=3),
    )
    assert result.solver == "even" and 20 <= result.probes <= 60
    assert abs(result.log10_z - LOG_Z / math.log(10)) < 4 * result.std_error
    assert result.seconds["total"] <= 105


def test_a_solver_that_needs_a_long_set_up_gets_it_in_a_later_round(race, still_clock):
    result, _ = race(
        quick=lambda _: LogNormal(still_clock, 3000),
        slow=lambda seconds: LogNormal(still_clock, 1) if seconds > 10 else None,
    )
    assert result.solver == "slow"


def test_a_solver_with_a_very_long_set_up_gets_a_last_chance_if_the_rest_are_hopeless(race, still_clock):
    result, _ = race(
        quick=lambda _: LogNormal(still_clock, 1e6),
        slow=lambda seconds: LogNormal(still_clock, 1) if seconds > 30 else None,
    )
    assert result.solver == "slow"


@pytest.mark.parametrize(("short", "trusted"), [(0, False), (2, True)])
def test_a_close_rivals_doubt_withholds_the_error_bar(short, trusted, race, still_clock):
    def wary(*_):
        return Solution(sampler=LogNormal(still_clock, 60, short), doubtful=True)

    result, _ = race([Solver("wary", wary, general=True)], sure=lambda _: LogNormal(still_clock, 0.05, 0.1))
    assert result.solver == "sure" and (result.std_error is not None) == trusted


def test_an_outclassed_entrant_gets_no_more_time(race, still_clock):
    _, offers = race(
        good=lambda _: LogNormal(still_clock, 30), bad=lambda _: LogNormal(still_clock, 1, short=50)
    )
    assert [name for name, _ in offers] == ["good", "bad", "good", "good"]


@pytest.mark.parametrize(("variance", "tries"), [(10, 1), (1e6, 2)])
def test_a_gamble_gets_a_long_try_only_if_the_samplers_are_poor(variance, tries, race, still_clock):
    spent = []

    def gamble(model, settings, budget):
        spent.append(budget.left())
        still_clock.work(budget.left())

    race(
        [Solver("gamble", gamble, exact=True, general=True)], only=lambda _: LogNormal(still_clock, variance)
    )
    assert len(spent) == tries and spent[0] < 5


@pytest.mark.parametrize(("variance", "long"), [(30, False), (30_000, True)])
def test_a_poor_leader_gets_a_long_final_set_up(variance, long, race, still_clock):
    _, offers = race(one=lambda _: LogNormal(still_clock, variance), other=lambda _: None)
    assert (max(seconds for name, seconds in offers if name == "one") > 30) == long


def test_where_every_probe_dies_each_solver_gets_a_longer_set_up(race, still_clock):
    def dead(_):
        return LogNormal(still_clock, 1, short=math.inf)

    result, _ = race(
        a=dead,
        b=dead,
        late=lambda seconds: LogNormal(still_clock, 1) if seconds > 8 else dead(seconds),
    )
    assert result.solver == "late"


def test_a_doubtful_leader_whose_probes_agree_is_set_up_with_other_seeds(race, still_clock):
    seeds = []

    def lucky(model, settings, budget):
        seeds.append(settings.seed)
        short = 0 if settings.seed in list(dict.fromkeys(seeds))[3:4] else 5
        return Solution(sampler=LogNormal(still_clock, 0.01, short), doubtful=True)

    result, _ = race([Solver("lucky", lucky, general=True)])
    assert result.ln_z == pytest.approx(LOG_Z, abs=0.01)
    assert as_core.estimate(MODEL, **result.settings).log10_mean == result.log10_mean


def test_uneven_pilots_that_reach_above_an_even_leader_get_wide_probes(race, still_clock):
    result, _ = race(
        confined=lambda _: LogNormal(still_clock, 10, short=3), uneven=lambda _: LogNormal(still_clock, 600)
    )
    assert result.solver == "uneven"


def test_dead_pilots_behind_a_poor_leader_get_wide_probes(race, still_clock):
    @attrs.frozen
    class Slow(LogNormal):
        def draw(self, seed, first, count, stop):
            return Probes(
                super().draw(seed, first, count, stop).log_values - (math.inf if self.size < 1000 else 0)
            )

    result, _ = race(poor=lambda _: LogNormal(still_clock, 1e5), slow=lambda _: Slow(still_clock, 100))
    assert result.solver == "slow"


def test_one_lucky_probe_among_dead_ones_outclasses_nobody():
    def entrant(name, logs):
        return Entrant(Solver(name, lambda *_: None), {}, Solution(), np.array(logs, float))

    lucky, steady = entrant("lucky", [0] + [-math.inf] * 9), entrant("steady", [-20, -2, -11, -30, -9])
    steward = types.SimpleNamespace(known=types.SimpleNamespace(lower=-math.inf))
    field = Field(steward, as_core.Budget(), [lucky, steady])
    field.thin(2)
    assert field.running == [lucky, steady]


@pytest.mark.parametrize(("sparse", "favourite"), [(True, "sweeper"), (False, "other")])
def test_a_short_run_gives_the_favourite_the_first_and_longest_set_up(
    sparse, favourite, still_clock, install
):
    model = grid_model(6, 6) if sparse else as_core.Model.from_ising(np.zeros(16), np.ones((16, 16)), 0.1)
    offers = []

    def solver(name):
        def solve(model, settings, budget):
            offers.append((name, budget.left()))

        return Solver(name, solve, general=True, sweeps=name == "sweeper")

    install(
        solver("sweeper"), solver("other"), keep=lambda plugin: plugin.kind != "solver" or not plugin.raced
    )
    as_core.estimate(model, time=2, probes=1, i_bound=1, workers=1, seed=0)
    (first, longest), (_, shorter) = offers[:2]
    assert first == favourite and longest > 5 * shorter


@pytest.mark.parametrize("accepts", [False, True])
def test_on_a_dense_model_a_sweep_earns_an_error_bar_only_if_the_favourite_took_part(
    accepts, still_clock, install
):
    model = as_core.Model.from_ising(np.zeros(16), np.ones((16, 16)), 0.1)
    short = LOG_Z - brute_force(model)

    def solver(name, variance):
        def solve(model, settings, budget):
            return Solution(sampler=LogNormal(still_clock, variance, short)) if variance else None

        return Solver(name, solve, general=True, sweeps=name == "sweeper")

    solvers = solver("sweeper", 1), solver("other", 3000 * accepts)
    install(*solvers, keep=lambda plugin: plugin.kind != "solver" or not plugin.raced)
    result = as_core.estimate(model, time=100, i_bound=1, workers=1, seed=0)
    assert result.solver == "sweeper" and (result.std_error is not None) == accepts


def test_more_pilots_of_the_same_size_add_to_the_earlier_ones(still_clock):
    def piloted(entrant, seconds):
        budget = as_core.Budget.of(as_core.clock() + seconds, 1e9)
        return pilot(entrant, as_core.Settings(workers=1), budget, 0, lambda _: None)

    solver = Solver("made-up", lambda *_: None)
    long = piloted(Entrant(solver, {}, Solution(sampler=LogNormal(still_clock, 1))), 1.0)
    short = piloted(long, 0.2)
    assert len(short.log_values) > len(long.log_values) > 4
    assert short.log_values[: len(long.log_values)].tolist() == long.log_values.tolist()


def test_a_solver_whose_set_up_fails_slowly_is_not_tried_in_every_variant(race, still_clock):
    def stalls(model, settings, budget):
        still_clock.work(30)

    slow = Solver("slow", stalls, general=True, variants=lambda *_: [[{"seed": k} for k in range(4)]])
    result, _ = race([slow], fine=lambda _: LogNormal(still_clock, 10))
    assert result.solver == "fine" and result.seconds["sampling"] > 40


def test_among_even_entrants_one_without_doubts_wins(race, still_clock):
    def wary(*_):
        return Solution(sampler=LogNormal(still_clock, 0.1), doubtful=True)

    result, _ = race([Solver("wary", wary, general=True)], plain=lambda _: LogNormal(still_clock, 1))
    assert result.solver == "plain"


def test_a_doubtful_winner_draws_few_wide_probes(race, still_clock):
    def wary(*_):
        return Solution(sampler=LogNormal(still_clock, 0.1), doubtful=True)

    assert race([Solver("wary", wary, general=True)])[0].probes <= 6


def test_an_entrants_arrays_are_not_free_for_the_next(race, still_clock):
    @attrs.frozen
    class Heavy(LogNormal):
        tables: tuple = ()

    table, memories = np.zeros(1 << 20), []

    def solve(model, settings, budget):
        memories.append(budget.memory)
        return Solution(sampler=Heavy(still_clock, 30, tables=(table, [table[1:]])))

    race([Solver("heavy", solve, general=True)], other=lambda _: None)
    assert memories[0] - memories[1] == table.nbytes


def test_a_named_solver_has_its_probes_sized(race, still_clock):
    result, offers = race(named="one", one=lambda _: LogNormal(still_clock, 30))
    assert len(offers) == 1 and result.settings["options"]["auto.size"] > 1000 and result.std_error


def test_an_easy_model_gets_probes_to_spare(race, still_clock):
    result, _ = race(only=lambda _: LogNormal(still_clock, 0.1))
    assert result.probes > 100 and result.std_error


def test_a_hard_model_gets_few_wide_probes_and_no_error_bar(race, still_clock):
    result, _ = race(only=lambda _: LogNormal(still_clock, 30_000))
    assert result.probes <= 6 and result.std_error is None and "may be low" in result.caution


def test_probes_below_another_entrants_earn_no_error_bar(still_clock):
    def solve(*_):
        return Solution(sampler=LogNormal(still_clock, 0.01, short=1))

    prepared = as_core.prepare(MODEL, solver=Solver("low", solve))
    assert as_core.estimate(prepared, probes=50).std_error is not None
    doubted = attrs.evolve(prepared, solution=attrs.evolve(prepared.solution, log_rival=LOG_Z - 0.5))
    assert "another sampler" in as_core.estimate(doubted, probes=50).caution


def test_the_baseline_answers_when_every_solver_declines(install):
    install(keep=lambda plugin: plugin.kind != "solver" or not plugin.raced)
    result = as_core.estimate(MODEL, i_bound=1, probes=100, seed=0)
    again = as_core.estimate(MODEL, **result.settings)
    assert result.solver == again.solver == "baseline" and result.log10_mean == again.log10_mean


@pytest.mark.parametrize(
    ("gap", "time", "early"), [(0.002, None, True), (0.003, None, False), (0.002, 10, False)]
)
def test_close_bounds_end_a_run_that_has_no_time_of_its_own(gap, time, early, still_clock, install):
    def solve(*_):
        return Solution(
            sampler=LogNormal(still_clock, 1), log_lower=LOG_Z - gap / 2, log_upper=LOG_Z + gap / 2
        )

    bounded = Solver("bounded", solve, general=True)
    install(keep=lambda plugin: plugin.kind != "solver" or not plugin.raced)
    result = as_core.estimate(MODEL, solver=bounded, time=time, workers=1, seed=0)
    assert (result.probes == 1) == early and abs(result.ln_z - LOG_Z) < gap and result.std_error


@pytest.mark.parametrize(("old_deaths", "replaced"), [(8, True), (1, False)])
def test_a_new_set_up_is_not_lost_for_a_few_dead_pilots_where_most_die(old_deaths, replaced):
    def entrant(variant, logs):
        return Entrant(Solver("any", None), variant, Solution(), np.array(logs))

    old = entrant({"age": "old"}, [-math.inf] * old_deaths + [LOG_Z] * (10 - old_deaths))
    field = Field(types.SimpleNamespace(known=as_core.Certain()), as_core.Budget(), [old])
    field.replace(old, entrant({"age": "new"}, [-math.inf] * 4), old)
    assert field.leader.variant["age"] == ("new" if replaced else "old")


def test_one_lucky_probe_among_many_dead_does_not_outrank_probes_that_all_live():
    solver, solution = as_core.Solver("any", None), as_core.Solution()
    steady = Entrant(solver, {}, solution, np.random.default_rng(0).normal(-1, 1.8, 15))
    lucky = Entrant(solver, {}, solution, np.array([5.0, *[-np.inf] * 30]))
    assert lucky.typical > steady.typical
    assert ranked([lucky, steady], -np.inf) == [steady, lucky]
