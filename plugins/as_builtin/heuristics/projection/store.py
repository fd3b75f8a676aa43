"""Where a pass keeps its messages and its buckets. *Items* are the tables that it is given, and then the
messages."""

from typing import Any, NamedTuple

import numpy as np

import as_core
from as_core import Ints, PseudoTree, Tables

NO_SENDER = -1
_LEAST_ROOM = 1 << 10


def room_for(tables: Tables, growth: int) -> Ints:
    """The messages, scope variables and entries to allow for, were these tables to grow so many times."""
    return (
        np.array([2 * tables.size, 3 * len(tables.scope_vars), growth * len(tables.log_values)]) + _LEAST_ROOM
    )


def _lengthened(used: Any, length: int) -> Any:
    longer = np.empty(length, used.dtype)
    longer[: len(used)] = used
    return longer


class Store(NamedTuple):
    """The arrays of messages and items may have room for more."""

    messages: Tables
    sender: Ints
    absorber: Ints
    """For each item, the message that absorbed it, or −1."""
    first_item: Ints
    next_item: Ints
    """Each variable's bucket, as a list that ends in −1: the messages, the latest first, and the factors."""
    sent_at: Ints
    """For each table that was given, the position of its sender, or ``NO_SENDER`` for a factor."""

    @classmethod
    def of(cls, tables: Tables, sent_at: Ints, tree: PseudoTree) -> Store:
        """With each table in its bucket."""
        n, owners = len(tree.order), as_core.deepest_variables(tables, tree.position)
        items = as_core.buckets(owners, n)[1]
        first_item, next_item = np.full(n + 1, -1), np.full(len(items), -1)
        same = owners[items[1:]] == owners[items[:-1]]
        next_item[items[:-1][same]] = items[1:][same]
        firsts = np.append(items[:1], items[1:][~same])
        first_item[owners[firsts]] = firsts
        return cls(
            Tables.pack([]), np.empty(0, np.int64), np.full(len(items), -1), first_item, next_item, sent_at
        )

    def trimmed(self, count: int) -> Store:
        """A view with just so many messages, and no room."""
        scope_ptr, scope_vars, table_ptr, log_values = self.messages
        scope_ptr, table_ptr = scope_ptr[: count + 1], table_ptr[: count + 1]
        items = len(self.sent_at) + count
        return self._replace(
            messages=Tables(scope_ptr, scope_vars[: scope_ptr[-1]], table_ptr, log_values[: table_ptr[-1]]),
            sender=self.sender[:count],
            absorber=self.absorber[:items],
            next_item=self.next_item[:items],
        )

    def enlarged(self, room: Ints) -> Store:
        """A copy with this much room in all. Room that is never written takes no memory."""
        messages, variables, entries = room
        lengths, items = (messages + 1, variables, messages + 1, entries), len(self.sent_at) + messages
        return self._replace(
            messages=Tables(*map(_lengthened, self.messages, lengths, strict=True)),
            sender=_lengthened(self.sender, messages),
            absorber=_lengthened(self.absorber, items),
            next_item=_lengthened(self.next_item, items),
        )
