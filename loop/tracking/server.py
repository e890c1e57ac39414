"""MLflow's server for `eqloop ui`, as a program: `python -m loop.tracking.server HOST PORT`.

It reads the database's URI and the artifacts' from two lines of its input, where other users cannot
see a password, and ends with its input, so that it never outlives the command.
"""

from __future__ import annotations

import gc
import os
import sys
import threading

# Left to itself, the UI covers the columns with its Assistant, and shows a run as a GenAI evaluation with
# the description last. Only the browser's storage can say otherwise. A user's own choice stays.
PREFERENCES = b"""<head><script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
</script>"""


def main(host: str, port: str) -> None:
    database, artifacts = input(), input()
    threading.Thread(target=_end_with_input, daemon=True).start()
    gc.disable()  # Collecting takes a quarter of the time that MLflow needs to load.
    import flask
    import uvicorn
    from mlflow import server

    os.environ[server.BACKEND_STORE_URI_ENV_VAR] = os.environ[server.REGISTRY_STORE_URI_ENV_VAR] = database
    os.environ[server.ARTIFACT_ROOT_ENV_VAR] = artifacts

    @server.app.after_request
    def with_preferences(response: flask.Response) -> flask.Response:
        if flask.request.path == "/":
            response.direct_passthrough = False
            response.set_data(response.get_data().replace(b"<head>", PREFERENCES, 1))
        return response

    from mlflow.server.fastapi_app import app

    gc.freeze()
    gc.enable()
    uvicorn.run(app, host=host, port=int(port))


def _end_with_input() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
