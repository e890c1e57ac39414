"""The replies to calls that carried an idempotency key."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import delete, insert

from store.campaigns import Record, Transaction
from store.schema import replies

KEPT = timedelta(days=30)


def find_reply(transaction: Transaction, key: str) -> Record | None:
    return transaction.first(transaction.select(replies).where(replies.c.key == key))


def add_reply(transaction: Transaction, key: str, digest: str, content: Any) -> None:
    """Also drops those that are too old for a retry to come."""
    expired = replies.c.created_at < datetime.now(UTC) - KEPT
    transaction.connection.execute(delete(replies).where(transaction.owns(replies), expired))
    transaction.connection.execute(
        insert(replies).values(campaign_id=transaction.campaign.id, key=key, digest=digest, content=content)
    )
