"""A whole pass. Each part of the tree is eliminated as if it were a model of its own, whose tables are its
factors and the messages that other parts have sent it. The result does not depend on the parts."""

from typing import NamedTuple

import numpy as np

import as_core
from as_core import Budget, Floats, Ints, Messages, Model, PseudoTree, Tables, Waves

from .elimination import eliminate
from .grouping import Limits
from .reference import Reference
from .store import NO_SENDER, Store


class _Letter(NamedTuple):
    """A message from one part to another."""

    sent_at: int
    """The position of its sender."""
    number: int
    """Among the messages of its part."""
    part: int
    scope: Ints
    table: Floats


class _Pass:
    def __init__(self, model: Model, tree: PseudoTree, waves: Waves) -> None:
        self.model, self.tree, self.waves = model, tree, waves
        self.part_of = np.zeros(model.n_variables + 1, np.int64)  # the last is for a constant's owner, −1
        for part, positions in enumerate(waves.parts):
            self.part_of[tree.order[positions]] = part
        owners = as_core.deepest_variables(model.factors, tree.position)
        self.factor_ptr, self.factors = as_core.buckets(self.part_of[owners], len(waves.parts))
        self.inboxes: list[list[_Letter]] = [[] for _ in waves.parts]
        self.stores: dict[int, Store] = {}

    def factors_of(self, part: int) -> Ints:
        return self.factors[self.factor_ptr[part] : self.factor_ptr[part + 1]]

    def tables_of(self, part: int) -> tuple[Tables, Ints]:
        """In the order in which a bucket lists them, each with the position of its sender."""
        factors = self.model.factors
        if len(self.waves.parts) == 1:
            return factors, np.full(factors.size, NO_SENDER)
        letters, own = self.inboxes[part], self.factors_of(part)
        letters.sort(reverse=True)
        tables = Tables.pack((letter.scope, letter.table) for letter in letters).joined(factors.select(own))
        return tables, np.array([letter.sent_at for letter in letters] + [NO_SENDER] * len(own), np.int64)

    def post(self, part: int) -> None:
        """Hand a finished part's messages on, if they are for another."""
        store = self.stores[part]
        receiver = as_core.deepest_variables(store.messages, self.tree.position)
        for m in np.flatnonzero((receiver >= 0) & (self.part_of[receiver] != part)).tolist():
            sent_at, messages = int(self.tree.position[store.sender[m]]), store.messages
            letter = _Letter(sent_at, m, part, messages.scope(m), messages.log_table(m))
            self.inboxes[self.part_of[receiver[m]]].append(letter)

    def messages(self) -> Messages:
        """Those of all the parts, in the order of their senders."""
        stores = [self.stores[part] for part in range(len(self.stores))]
        n_factors, first = self.model.factors.size, as_core.offsets([len(store.sender) for store in stores])
        sender = np.concatenate([store.sender for store in stores])
        ranked = np.argsort(self.tree.position[sender], kind="stable")
        number = np.argsort(ranked)  # of each message in the whole, by its place in the stores end to end
        absorber = np.full(n_factors + len(sender), -1)
        for part, store in enumerate(stores):
            own = number[first[part] : first[part + 1]]
            received = number[[first[letter.part] + letter.number for letter in self.inboxes[part]]]
            items = np.concatenate([n_factors + received, self.factors_of(part), n_factors + own])
            absorbed = store.absorber >= 0
            absorber[items[absorbed]] = own[store.absorber[absorbed]]
        tables = stores[0].messages
        if len(stores) > 1:
            pairs = [
                (s.messages.scope(m), s.messages.log_table(m)) for s in stores for m in range(len(s.sender))
            ]
            tables = Tables.pack(pairs[m] for m in ranked.tolist())
        receiver = as_core.deepest_variables(tables, self.tree.position)
        return Messages(tables, sender[ranked], receiver, absorber[:n_factors], absorber[n_factors:])


def make_pass(
    model: Model,
    tree: PseudoTree,
    limits: Limits,
    reference: Reference,
    waves: Waves,
    room: Ints,
    budget: Budget,
) -> Messages:
    """``room`` has the messages, scope variables and entries to allow for at first."""
    what, whole = f"the heuristic at i-bound {limits.variables - 1}", _Pass(model, tree, waves)
    held = np.zeros(len(waves.parts), np.int64)  # entries

    def eliminate_part(part: int) -> None:
        (tables, sent_at), order = whole.tables_of(part), tree.order[waves.parts[part]]
        problem = tables, model.domain_sizes, order, tree.position, limits, reference, budget.stop
        store, wanted, at, count = Store.of(tables, sent_at, tree), room // waves.workers, 0, 0
        while at < len(order):
            # The other half of the memory is for the parts' joined messages, and then for the ratio tables.
            held[part] = wanted[2] = min(wanted[2], budget.memory / 16 - held.sum() + held[part])
            if wanted[2] <= len(store.messages.log_values):
                raise as_core.OverBudget(f"{what} needs more memory; or lower the i-bound")
            store, wanted = store.trimmed(count).enlarged(wanted), 2 * wanted
            at, count = eliminate(store, at, count, *problem)
            budget.require(what)
        whole.stores[part] = store = store.trimmed(count)
        held[part] = len(store.messages.log_values)
        whole.post(part)

    waves.run(eliminate_part)
    return whole.messages()
