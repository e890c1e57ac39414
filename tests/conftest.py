import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and outside checks beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared")
    return folder


@pytest.fixture(autouse=True)
def _away_from_the_users_stores(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data-home"))
    monkeypatch.delenv("EQLOOP_DB", raising=False)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="session")
def postgres_socket():
    """A throwaway server's socket folder. It opens no port, so parallel test processes cannot collide."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    if not initdb:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Postgres: initdb was not found")
    with tempfile.TemporaryDirectory(prefix="eqloop-pg-") as folder:
        as_owner = []
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(folder, "postgres")
            as_owner = [shutil.which("runuser") or "/usr/sbin/runuser", "-u", "postgres", "--"]

        def run(program, *arguments):
            command = [*as_owner, Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=eqloop", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        run(
            "pg_ctl", "--wait", "--log=log", "-o", f"-k {folder} -c listen_addresses='' -c fsync=off", "start"
        )
        try:
            yield folder
        finally:
            run("pg_ctl", "--wait", "--mode=immediate", "stop")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    """The address of an empty store, on each database in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "eqloop.db")
    import psycopg

    socket, name = request.getfixturevalue("postgres_socket"), f"test_{uuid4().hex}"
    with psycopg.connect(host=socket, user="eqloop", dbname="postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"postgresql://eqloop@/{name}?host={socket}"
