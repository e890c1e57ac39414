"""The leader as a script that MLflow loads as a model: no pickle, and no eqloop."""

from __future__ import annotations

from loop.equations.numpy_source import numpy_source
from loop.systems.model import SystemsModel
from loop.tracking.record import IterationRecord
from loop.tracking.run import Script

WRAPPER = """

COLUMNS = {columns!r}


class Leader(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input: pd.DataFrame, params=None):
        return predict(*(model_input[name].to_numpy() for name in COLUMNS))


mlflow.models.set_model(Leader())
"""


def script_of(record: IterationRecord) -> Script:
    leader, columns = record.discovery.leader, record.data.names
    systems = None
    if isinstance(leader, SystemsModel):
        systems = dict(zip(leader.labels, leader.members, strict=True))
    notes = [f"{record.spec.name}, iteration {record.number}: {record.spec.target.name} = {leader.display}"]
    source = numpy_source(leader.template, leader.values, systems, notes)
    return Script(f"import mlflow\nimport pandas as pd\n\n{source}{WRAPPER.format(columns=columns)}", columns)
