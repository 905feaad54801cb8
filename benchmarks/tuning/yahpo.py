"""YAHPO Gym's surrogates of real tuning problems (Pfisterer et al. 2022). Needs `onnxruntime`."""

import json
from pathlib import Path

import numpy as np
import onnxruntime

EPOCHS = 52
TUNED_ON = ["lcbench:167168", "lcbench:189873", "lcbench:189906", "xgboost:12", "xgboost:1501"]
HELD_OUT = ["lcbench:3945", "lcbench:168330", "lcbench:189354", "xgboost:16", "xgboost:40499"]
SOURCES_ONLY = ["xgboost:14", "xgboost:28"]

# Each network's file, its categorical and numeric inputs in order, and the column and scale of its accuracy.
_NETWORKS = {
    "lcbench": (
        "lcbench",
        "OpenML_task_id",
        "epoch batch_size learning_rate momentum weight_decay num_layers max_units max_dropout",
        (1, 100),
    ),
    "xgboost": (
        "rbv2_xgboost",
        "task_id booster num.impute.selected.cpo",
        "nrounds eta gamma lambda alpha subsample max_depth min_child_weight colsample_bytree colsample_bylevel "
        "rate_drop skip_drop trainsize repl",
        (0, 1),
    ),
}
_FULL = {"epoch": EPOCHS, "trainsize": 1.0, "repl": 10}


class Task:
    """One problem, named like `lcbench:3945`. `parameters` are in acquire's form, and leave out the fidelities."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name, (scenario, self.id) = name, name.split(":")
        stem, categories, numbers, (self._column, self._scale) = _NETWORKS[scenario]
        self.folder, self._categories, self._numbers = folder, categories.split(), numbers.split()
        self._codes = json.loads((folder / f"{stem}_encoding.json").read_text())
        self._fixed = _FULL | {self._categories[0]: self.id}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(folder / f"{stem}.onnx", options)
        described = json.loads((folder / f"{stem}_space.json").read_text())
        entries = {entry["name"]: entry for entry in described["hyperparameters"]}
        self.others = [f"{scenario}:{id}" for id in entries[self._categories[0]]["choices"] if id != self.id]
        parameters = {name: _parameter(entry) for name, entry in entries.items() if name not in self._fixed}
        for condition in described["conditions"]:
            values = condition.get("values") or [condition["value"]]
            parameters[condition["child"]]["when"] = {condition["parent"]: values}
        self.parameters = dict(sorted(parameters.items(), key=lambda item: "when" in item[1]))

    def error(self, point: dict) -> float:
        """Return the validation error, from 0 to 1. Inactive parameters are left out of account."""
        point = self._fixed | {name: value for name, value in point.items() if self.is_active(name, point)}
        inputs = (
            np.array([[self._codes[name][point.get(name, "#na#")] for name in self._categories]], dtype=np.int32),
            np.array([[point.get(name, 0) for name in self._numbers]], dtype=np.float32),
        )
        feed = {node.name: array for node, array in zip(self._session.get_inputs(), inputs, strict=True)}
        return 1 - float(self._session.run(None, feed)[0][0, self._column]) / self._scale

    def is_active(self, name: str, point: dict) -> bool:
        return all(point[parent] in values for parent, values in self.parameters.get(name, {}).get("when", {}).items())


def _parameter(entry: dict) -> dict:
    if "choices" in entry:
        return {"type": "choice", "values": entry["choices"]}
    kind = entry["type"].removeprefix("uniform_")
    return {"type": kind, "low": entry["lower"], "high": entry["upper"], "log": entry["log"]}
