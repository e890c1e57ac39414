"""Carrying out a use case once, however often it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Table

from loop.campaign.access import Access, NotFoundError, as_campaign_error
from loop.campaign.results import to_json
from loop.errors import EqloopError
from store.campaigns import Transaction
from store.replies import add_reply, find_reply


class KeyReusedError(EqloopError):
    """An idempotency key came with another call than the one that it was first used for."""


@dataclass(frozen=True)
class Receipt:
    key: str  # the caller's choice
    digest: str  # of what was asked


@dataclass(frozen=True)
class Reply:
    content: Any  # JSON values
    replayed: bool = False


def once(
    access: Access, receipt: Receipt | None, act: Callable[[Access], Any], *, adds_to: Table | None = None
) -> Reply:
    """Runs `act` and stores its result in the transaction of its change, or gives the stored result.

    That transaction is its first write or, with `adds_to`, the write that adds to this table: earlier ones
    commit as usual, so that no search runs under the lock. A result of None is not stored.
    """
    try:
        if receipt:
            with suppress(NotFoundError), access.read() as transaction:  # `act` may create the campaign.
                _check(transaction, receipt)
        with ExitStack() as uncommitted:
            holding = _Holding(access.database, access.name, receipt, adds_to, uncommitted)
            content = to_json(act(holding))
            if receipt and content is not None:
                with holding.write() as transaction:
                    add_reply(transaction, receipt.key, receipt.digest, content)
        return Reply(content)
    except _Answered as answered:
        return Reply(answered.args[0], replayed=True)


class _Answered(Exception):
    """Ends a use case whose key already has a reply, which is the argument."""


def _check(transaction: Transaction, receipt: Receipt) -> None:
    stored = find_reply(transaction, receipt.key)
    if stored is None:
        return
    if stored.digest != receipt.digest:
        raise KeyReusedError(
            "This Idempotency-Key was used for another call. Nothing was changed. Send a new key with each "
            "new call, and the same key only with a retry."
        )
    raise _Answered(stored.content)


@dataclass
class _Holding(Access):
    """Leaves the deciding write uncommitted. Whatever follows it joins that transaction."""

    receipt: Receipt | None
    adds_to: Table | None
    uncommitted: ExitStack
    held: Transaction | None = None

    def campaign_names(self) -> Sequence[str]:
        return list(dict.fromkeys([*super().campaign_names(), self.name]))  # It may be new.

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.write() if self.held else super().read() as transaction:
            yield transaction

    @contextmanager
    def write(self, *, create: bool = False) -> Iterator[Transaction]:
        if self.held:
            with as_campaign_error():
                yield self.held
            return
        with ExitStack() as stack:
            transaction = stack.enter_context(super().write(create=create))
            if self.receipt:  # Again under the lock: a concurrent retry may have won it.
                _check(transaction, self.receipt)
            before = None if self.adds_to is None else transaction.last_id(self.adds_to)
            yield transaction
            if self.adds_to is None or transaction.last_id(self.adds_to) != before:
                self.held = transaction
                self.uncommitted.enter_context(stack.pop_all())
