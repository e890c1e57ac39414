"""The Python interface: each method is one use case, and one command."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from loop.campaign import proposal, requests
from loop.campaign.access import Access, Location, spec_of
from loop.campaign.mirror import mirroring, verified_history
from loop.campaign.models import list_models
from loop.campaign.results import (
    Export,
    Ingestion,
    Iteration,
    Models,
    Proposal,
    Request,
    Requests,
    Retraction,
    Setup,
    Simulation,
    Status,
    SystemsReport,
)
from loop.campaign.setup import set_up
from loop.campaign.status import status
from loop.campaign.systems import report_systems
from store.requests import RequestStatus

if TYPE_CHECKING:
    import pandas as pd

    from loop.campaign.transfer import Transfer
    from loop.spec import Spec
    from loop.tracking.ui import Ui

    Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame

Progress = Callable[[float, str], None]


class Campaign:
    """One question in a store. It holds no state of its own, so many may be open on the same campaign.

    `db` is a path or a SQLAlchemy URL; by default EQLOOP_DB, else ./eqloop.db. `reading` stands for the
    table reader's options: where, sheet, table and decimal. The imports inside methods keep `status` quick.
    """

    def __init__(self, access: Access, setup: Setup | None = None) -> None:
        self._access = access
        self.setup = setup  # what `create` did

    @classmethod
    def create(cls, spec: Spec | Mapping[str, Any] | str | os.PathLike[str], db: Location = None) -> Campaign:
        """Creates the campaign that the spec names or, if it exists, applies the spec as an edit."""
        from loop.spec import load_spec

        loaded = load_spec(spec)
        access = Access.creating(db, loaded.name)
        return cls(access, set_up(access, loaded))

    @classmethod
    def open(cls, db: Location = None, name: str | None = None) -> Campaign:
        """`name` is needed only where the store holds several campaigns."""
        return cls(Access.existing(db, name))

    def __repr__(self) -> str:
        return f"Campaign({self.name!r}, db={str(self._access.database.address)!r})"

    @property
    def name(self) -> str:
        return self._access.name

    @property
    def spec(self) -> Spec:
        with self._access.read() as transaction:
            return spec_of(transaction)

    def ingest(
        self,
        *sources: Table,
        all_new: bool = False,
        skip_known: bool = False,
        replaces: int | None = None,
        dry_run: bool = False,
        **reading: Any,
    ) -> Ingestion:
        """Stores the rows of files or DataFrames, all or none, and matches them to requests."""
        from loop.campaign.ingestion import Overlap, ingest

        return ingest(self._access, sources, reading, Overlap(all_new, skip_known, replaces), dry_run)

    def iterate(self, *, progress: Progress | None = None) -> Iteration:
        """Searches and fits, even if nothing has changed. `progress` gets the share done and a text."""
        with mirroring(self._access, searching=True):
            return proposal.iterate(self._access, progress).from_store(self._access)

    def propose(
        self,
        *,
        another: bool = False,
        pool: Table | None = None,
        progress: Progress | None = None,
        **reading: Any,
    ) -> Proposal:
        """Iterates if anything changed, then gives the open request or makes one."""
        with mirroring(self._access):
            proposed = proposal.propose(self._access, progress, another=another, pool=pool, reading=reading)
        return proposed.from_store(self._access)

    def write_sheet(self, request: Request, path: str | os.PathLike[str]) -> None:
        """Writes the runs that remain, for the lab to fill in."""
        from loop.campaign.sheets import write_sheet

        write_sheet(self._access, request, path)

    def status(self) -> Status:
        return status(self._access).from_store(self._access)

    def models(self, iteration: int | None = None) -> Models:
        """The leader, then its rivals, then the rest of the front."""
        return Models(list_models(self._access, iteration)).from_store(self._access)

    def systems(self, iteration: int | None = None) -> SystemsReport:
        """Each system's parameters under the leader, which of them are shared, and their laws."""
        return report_systems(self._access, iteration).from_store(self._access)

    def predict(
        self,
        source: Table,
        *,
        model: int | None = None,
        given: Table | None = None,
        output: str | os.PathLike[str] | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """The rows, each with a value, its 95% intervals, the rivals' spread and `extrapolated`.

        `given` holds the first measurements of new systems, which are used for this and not stored.
        `output` names a CSV file to write them to.
        """
        from loop.campaign.prediction import predict, write_predictions

        table = predict(self._access, source, model, given, reading)
        if output is not None:
            write_predictions(self._access, table, output)
        return table

    def measurements(
        self, *, ids: Sequence[int] = (), retracted: bool = False, last: int | None = None
    ) -> pd.DataFrame:
        """Those that stand, and with `retracted` the others too; or just those named."""
        from loop.campaign.measurements import list_measurements

        return list_measurements(self._access, retracted=retracted, last=last, ids=ids)

    def retract(self, ids: Sequence[int], why: str) -> Retraction:
        from loop.campaign.measurements import retract_measurements

        return retract_measurements(self._access, ids, why)

    def requests(self, *, last: int | None = None) -> Requests:
        return Requests(requests.all_requests(self._access, last)).from_store(self._access)

    def request(self, request_id: int) -> Request:
        with self._access.read() as transaction:
            return requests.find_request(transaction, request_id).from_store(self._access)

    def cancel(self, request_id: int, why: str | None = None) -> Request:
        return self._end(request_id, RequestStatus.CANCELLED, why)

    def close(self, request_id: int, why: str | None = None) -> Request:
        """Counts the request as fulfilled with the rows that it has."""
        return self._end(request_id, RequestStatus.FULFILLED, why or "closed by the user")

    def infeasible(self, request_id: int, why: str | None = None) -> Request:
        """Ends the request, and keeps later ones out of its region."""
        return self._end(request_id, RequestStatus.INFEASIBLE, why)

    def _end(self, request_id: int, ending: RequestStatus, why: str | None) -> Request:
        return requests.end_request(self._access, request_id, ending, why).from_store(self._access)

    def export(
        self, format: str | None = None, output: str | os.PathLike[str] | None = None, **choices: Any
    ) -> str:
        """An equation, a table or the report as text, which is also written to `output`. See `exported`."""
        return self.exported(format, output, **choices).content

    def exported(
        self,
        format: str | None = None,
        output: str | os.PathLike[str] | None = None,
        *,
        table: str | None = None,
        model: int | None = None,
        system: object = None,
        composed: bool = False,
    ) -> Export:
        """An export with its notes. The format is latex, sympy, numpy, spreadsheet, html, csv or a table.

        Without one, the suffix of `output` tells it. `system` fills in one system's parameters, and
        `composed` their laws in the known properties.
        """
        from loop.campaign.exporting import export

        return export(
            self._access, format, output, table=table, model=model, system=system, composed=composed
        )

    def copy_to(self, db: str | os.PathLike[str]) -> Transfer:
        """Copies the whole campaign into another store, which is created if need be."""
        from loop.campaign.transfer import copy_campaign

        return copy_campaign(self._access, db)

    def simulate(
        self,
        law: str,
        *,
        noise: float | str | None = None,
        seeds: int = 3,
        rounds: int = 12,
        strategies: Sequence[str] = ("nearest", "strongest", "random"),
        seconds: float | None = None,
        plot: str | os.PathLike[str] | None = None,
        progress: Progress | None = None,
    ) -> Simulation:
        """Rehearses the campaign against `law`, in scratch stores. `noise` is like 0.1 or "5%"."""
        from loop.campaign.rehearsal import simulate
        from loop.campaign.rehearsal_plot import check_path, write_plot

        if plot is not None:
            check_path(plot)
        simulation = simulate(self._access, law, noise, seeds, rounds, strategies, seconds, progress)
        if plot is None:
            return simulation
        write_plot(simulation, plot)
        return replace(simulation, plot=os.fspath(plot))

    @contextmanager
    def ui(self, port: int = 5000) -> Iterator[Ui]:
        """Brings MLflow up to date, and serves its UI while the block lasts."""
        from loop.tracking.ui import serve

        with serve(verified_history(self._access), port) as ui:
            yield ui
