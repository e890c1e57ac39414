"""The campaigns whose models are behind their measurements or spec."""

from __future__ import annotations

from sqlalchemy import func, select

from store.database import Database
from store.schema import campaigns, iterations


def backlog(database: Database) -> dict[str, int]:
    """Each one's revision, by name. One query, since a service asks every second."""
    fitted = select(func.max(iterations.c.revision)).where(iterations.c.campaign_id == campaigns.c.id)
    behind = campaigns.c.revision > func.coalesce(fitted.scalar_subquery(), 0)
    query = select(campaigns.c.name, campaigns.c.revision).where(behind, campaigns.c.n_measurements > 0)
    with database.transaction() as connection:
        return {row.name: row.revision for row in connection.execute(query)}
