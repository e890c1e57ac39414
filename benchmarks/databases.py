"""Throwaway databases, for tests and benchmarks."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4


def programs() -> Path | None:
    """The folder of initdb and pg_ctl, which Debian keeps off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    return Path(initdb).resolve().parent if initdb else None


@dataclass(frozen=True)
class Server:
    """It listens on a socket in its folder and on no port, so parallel processes cannot collide."""

    folder: str
    fsync: bool

    def start(self) -> None:
        # A zone other than UTC shows up code that takes one for the other.
        options = f"-k {self.folder} -c listen_addresses='' -c fsync={self.fsync} -c timezone=Asia/Tokyo"
        self.run("pg_ctl", "--wait", "--log=log", "-o", options, "start")

    def crash(self) -> None:
        self.run("pg_ctl", "--wait", "--mode=immediate", "stop")

    def new_database(self) -> str:
        import psycopg

        name = f"test_{uuid4().hex}"
        with psycopg.connect(host=self.folder, user="eqloop", dbname="postgres", autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        return f"postgresql://eqloop@/{name}?host={self.folder}"

    def run(self, program: str, *arguments: str) -> None:
        owner = "postgres" if os.geteuid() == 0 else None  # Postgres refuses to run as root.
        if owner:
            shutil.chown(self.folder, owner)
        command = [programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=owner, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running(*, fsync: bool = False) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="eqloop-pg-") as folder:
        server = Server(folder, fsync)
        server.run(
            "initdb", "--username=eqloop", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"
        )
        server.start()
        try:
            yield server
        finally:
            server.crash()


@contextmanager
def empty_stores(backend: str) -> Iterator:
    """A function that gives the address of another empty store on each call."""
    if backend == "postgres":
        with running(fsync=True) as server:
            yield server.new_database
    else:
        with tempfile.TemporaryDirectory(prefix="eqloop-") as folder:
            yield lambda: f"{folder}/{uuid4().hex}.db"
