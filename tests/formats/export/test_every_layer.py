"""The layers, activations and losses in the table of compatibility cases, in all their settings."""

import contextlib
import importlib

import pytest

import mslab as ms
from oracle import expressions

# Layers that return positions, that train, or whose case sets their weights as it runs.
REFUSED = ("MaxPoolIndices", "UpdateRunningStats", "Assign", "set_data")


class Exported(Exception):
    """Ends a case, which would go on to use the gradients."""


# Activations and losses become the same few ops in both formats, so one of them will do.
@pytest.mark.parametrize(
    ("exporter", "family"),
    [("MINDIR", "layers"), *(("ONNX", name) for name in ("activations", "layers", "losses"))],
    indirect=["exporter"],
)
def test_each_case_is_exported_rightly_or_refused(exporter, family, monkeypatch):
    module, agreed, refusals = importlib.import_module(f"oracle.cases.{family}"), [], []

    def export_instead(function, *arrays, weights=None):
        inputs = [ms.Tensor(array) for array in arrays]
        if isinstance(function, ms.nn.Cell):
            function.set_train(False)
        try:
            exporter.export(function, *inputs)
        except RuntimeError as error:
            refusals.append(str(error))
        else:
            exporter.check(function, *inputs, rtol=1e-5)
            agreed.append(function)
        raise Exported

    monkeypatch.setattr("os.fsync", lambda descriptor: None)  # hundreds of files
    for user in (module, expressions):
        monkeypatch.setattr(user, "with_gradients", export_instead)
    for case in module.table.values():
        with contextlib.suppress(Exported):
            if not case.raises:
                case.function()
    assert [text for text in refusals if not any(op in text for op in REFUSED)] == []
    assert len(agreed) > 5 * len(refusals)
