import asyncio
import json
import os
import socket
from contextlib import nullcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loop import Campaign
from loop.errors import EqloopError
from loop.service import guard
from loop.service.documents import MAX_NESTING, check_nesting
from loop.service.token import find_token
from store.address import Address


def send_chunks(lab, route, headers, chunks):
    """The status, and how many chunks the application asked for."""
    remaining, sent = list(chunks), []

    async def receive():
        if not remaining:
            raise asyncio.CancelledError  # as when the server stops waiting for it
        return {"type": "http.request", "body": remaining.pop(0), "more_body": bool(remaining)}

    async def send(message):
        sent.append(message)

    listed = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    scope = {"type": "http", "method": "POST", "path": route, "query_string": b"", "headers": listed}
    asyncio.run(lab.app(scope, receive, send))
    return sent[0]["status"], len(chunks) - len(remaining)


def test_every_route_needs_the_token_and_says_so(small_lab):
    client = small_lab.client
    right = client.headers.pop("Authorization")
    for route, methods in small_lab.get("/openapi.json")["paths"].items():
        for method, entry in methods.items():
            assert entry["security"] == [{"HTTPBearer": []}]
            for wrong in (
                "",
                "Bearer",
                right[:-1],
                right + "x",
                right.replace("Bearer", "Basic"),
                "Bearer é",
            ):
                reply = client.request(method, route, headers={"Authorization": wrong.encode()})
                assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert client.get("/docs-assets/swagger-ui.css").status_code == client.get("/").status_code == 200


def test_a_body_is_not_read_without_the_token_nor_past_the_limit(small_lab):
    token = {"Authorization": small_lab.client.headers["Authorization"]}
    chunks = [b" " * (guard.MAX_OTHER_BYTES // 2)] * 300
    assert send_chunks(small_lab, "/ingest", {}, chunks) == (401, 0)
    assert send_chunks(small_lab, "/ingest", token | {"Content-Length": "150000000"}, chunks) == (413, 0)
    assert send_chunks(small_lab, "/ingest", token, chunks) == (413, 201)
    assert send_chunks(small_lab, "/init", token, chunks) == (413, 3)
    assert send_chunks(small_lab, "/ingest", token, []) == (503, 0)


def test_deep_json_is_refused(small_lab):
    deep = '{"a":' * 5000 + "1" + "}" * 5000
    for body in (b"[" * 100_000, deep.encode(), deep.encode("utf-8-sig"), deep.encode("utf-16")):
        for route in ("/ingest", "/init", "/measurements/retract"):
            assert "nested more than 20" in small_lab.client.post(route, content=body).text
        assert "nested more than 20" in small_lab.client.post("/init", files={"file": body}).text


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.text('[]{}"\\a', max_size=4)), min_size=15, max_size=25))
def test_nesting_is_counted_whatever_the_strings_hold(levels):
    content = None
    for as_list, text in levels:
        content = [text, content, text] if as_list else {text: content}
    with pytest.raises(EqloopError) if len(levels) > MAX_NESTING else nullcontext():
        check_nesting(json.dumps(content).encode())


def test_text_is_never_taken_for_a_path(small_lab, tmp_path):
    lab, file = small_lab, tmp_path / "private.csv"
    file.write_text("x,y\n" + "".join(f"{x},{x}\n" for x in range(20)))
    lab.ok("/ingest", lab.rows())
    lab.ok("/iterate")
    path = str(file)
    for route, part in (("/ingest", "rows"), ("/predict", "rows"), ("/propose", "pool"), ("/init", "spec")):
        for call in (
            {"json": path},
            {"content": path},
            {"json": [path]},
            {"json": {part: path}},
            {"json": {part: [path]}},
            {"json": {"path": path}},
            {"files": {part: (None, path)}},
            {"files": {part: (path, b"")}},
            {"params": {part: path}},
        ):
            assert lab.client.post(route, **call).status_code == 422, (route, call)
    assert "opens no path" in lab.post("/predict", {"rows": [{"x": 1}], "given": path}).text
    assert lab.ok("/ingest", [{"x": 9, "y": 19}], source=path)["added"] == 1


def test_addresses_and_effort_are_the_operators_to_set(small_lab, tmp_path):
    lab, uri = small_lab, f"sqlite:///{tmp_path}/hunter2.db"
    for edit in (
        {"tracking": {"uri": uri}},
        {"search": {"scheduler": f"inproc://{tmp_path.name}"}},
        {"search": {"seconds": 1e9}},
        {"search": {"workers": os.cpu_count() + 1}},
    ):
        for name in ("line", "new"):
            reply = lab.post("/init", lab.spec(name=name, **edit))
            assert (reply.status_code, "hunter2" in reply.text) == (403, False)
    assert lab.get("/campaigns") == ["line"]

    campaign = Campaign.create(lab.spec(tracking={"uri": uri}, search={"seconds": 3600}), lab.db)
    shown = lab.get("/spec")
    assert "hunter2" not in json.dumps(shown)
    assert lab.ok("/init", shown | {"proposal": {"batch": 7}})["edited"]
    assert (campaign.spec.tracking.uri, campaign.spec.search.seconds) == (uri, 3600)


def test_a_database_that_is_down_is_a_503_without_its_password(small_lab):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = Address.parse(f"postgresql://lab:hunter2@127.0.0.1:{unanswered.getsockname()[1]}/x")
        small_lab.service.database.address = address
        reply = small_lab.client.get("/status")
    assert (reply.status_code, reply.headers["Retry-After"], "hunter2" in reply.text) == (503, "2", False)


def test_the_token_is_made_once_and_kept_private(tmp_path, monkeypatch):
    monkeypatch.delenv("EQLOOP_TOKEN", raising=False)
    store = Address.parse(tmp_path / "lab.db")
    token = find_token(store)
    assert token == find_token(store)
    assert token.secret != find_token(Address.parse(tmp_path / "other.db")).secret
    assert (token.file.stat().st_mode & 0o777, token.secret in repr(token)) == (0o600, False)
    token.file.chmod(0o644)
    with pytest.raises(EqloopError, match="chmod 600"):
        find_token(store)

    monkeypatch.setenv("EQLOOP_TOKEN", "given-by-the-operator")
    assert find_token(store).admits("bearer given-by-the-operator")
    assert "EQLOOP_TOKEN" not in os.environ
    monkeypatch.setenv("EQLOOP_TOKEN", "hunter2")
    with pytest.raises(EqloopError, match="at least 16") as refused:
        find_token(store)
    assert "hunter2" not in str(refused.value)
