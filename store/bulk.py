"""Many rows at once, through the driver: several times quicker than SQLAlchemy's general way.

Values are not converted, so these serve only columns of numbers and text.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Executable, Table


def insert_rows(
    connection: Connection, table: Table, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    driver: Any = connection.connection.driver_connection
    target = f"{table.name} ({', '.join(columns)})"
    if connection.dialect.name == "sqlite":
        driver.executemany(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
        return
    with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def chunks(connection: Connection, query: Executable, size: int) -> Iterator[Sequence[Any]]:
    """The query's rows, of which no more than `size` are in memory at a time."""
    with connection.execute(query, execution_options={"yield_per": size}) as result:
        yield from result.partitions()
