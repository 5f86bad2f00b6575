import importlib
import pkgutil

import pytest

import mslab
from mslab._base import notices
from mslab.compat import paths, tables


def test_every_path_imports_below_both_names(mindspore):
    for path in filter(None, [*paths.SOURCES, *tables.SHARED]):
        ours, theirs = (
            importlib.import_module(f"{root}.{path}") for root in ("mslab", "mindspore")
        )
        assert theirs.__all__, path
        parent = path.rpartition(".")[0]
        assert tables.SHARED.get(parent, parent) in paths.SOURCES or path in tables.SHARED.values()
        for name in theirs.__all__:
            assert getattr(ours, name) is getattr(theirs, name), (path, name)


def test_every_spelling_and_suggestion_exists():
    for path, spellings in tables.SPELLINGS.items():
        for name, meaning in spellings.items():
            found = getattr(importlib.import_module(paths.full_name(path)), name)
            assert found is pkgutil.resolve_name(f"mslab.{meaning}")
    for suggestion in tables.INSTEAD.values():
        assert pkgutil.resolve_name(f"mslab:{suggestion}")


def test_star_imports_give_the_family_and_spare_pythons_names(mindspore):
    names = {}
    for module in ("", ".train.callback", ".nn.loss", ".common.initializer"):
        exec(f"from mindspore{module} import *", names)
    assert {"Tensor", "nn", "float32", "TimeMonitor", "MSELoss", "Normal"} <= names.keys()
    assert not {"int", "float", "bool"} & names.keys()


def test_the_alias_reports_mindspores_version(mindspore):
    assert (mindspore.__version__, mindspore.Tensor) == ("2.10.0", mslab.Tensor)


def test_the_alias_survives_a_reload(mindspore):
    assert importlib.reload(mindspore).nn is importlib.import_module("mindspore.nn") is mslab.nn


LACKS = "exists in MindSpore, but mslab does not have it."


@pytest.mark.parametrize(
    ("module", "name", "message"),
    [
        (".nn", "Dence", r"mindspore.nn has no 'Dence'. Did you mean mindspore.nn.Dense\?$"),
        (".nn", "Relu", r"Did you mean mindspore.nn.ReLU\?"),
        (".nn", "Module", r"Did you mean mindspore.nn.Cell\?"),
        (".nn", "Xyzzy", r"has no 'Xyzzy'.$"),
        ("", "Dense", r"Did you mean mindspore.nn.Dense\?"),
        (".context", "set_contxt", r"Did you mean mindspore.context.set_context\?"),
        (".train.callback", "LossMoniter", r"mindspore.train.callback.LossMonitor\?"),
        (".common.initializer", "Xavieruniform", r"common.initializer.XavierUniform\?"),
        (".nn", "HeNormal", r"mindspore.common.initializer.HeNormal\?"),
        (".dataset.vision.c_transforms", "Resise", r"c_transforms.Resize\?"),
        (".dataset", "QMnistDataset", f"{LACKS}$"),
        (".ops", "lu_solve", f"{LACKS}$"),
        (".ops", "lu_solv", "has no 'lu_solv'.$"),
        (".ops", "auto_generate", f"{LACKS}$"),
        (".ops", "Sinc", f"{LACKS} See whether mindspore.ops.sinc serves"),
        (".train", "load_checkpoint_async", "See whether mindspore.train.load_checkpoint serves"),
        (".communication.management", "get_comm_name", LACKS),
        (".mint.nn", "Module", r"Did you mean mindspore.nn.Cell\?"),
        (".mint", "distributed", "only plain data parallelism"),
        (".mint.nn", "Lineer", r"Did you mean mindspore.mint.nn.Linear\?"),
        ("", "CSRTensor", "Sparse tensors are left out"),
        (".dataset.text", "CharNGram", "exists in MindSpore"),
        (".ops", "AlltoAll", "only plain data parallelism"),
        (".nn", "PipelineCell", "only plain data parallelism"),
    ],
)
def test_a_missing_name_is_explained_however_it_is_asked_for(module, name, message, mindspore):
    imported = importlib.import_module(f"mindspore{module}")
    with pytest.raises(AttributeError, match=message):
        getattr(imported, name)
    with pytest.raises(ImportError, match=message):
        exec(f"from mindspore{module} import {name}")
    assert not hasattr(imported, name)
    assert getattr(imported, name, None) is None


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("import mindspore.datasets", r"Did you mean mindspore.dataset\?"),
        ("import mindspore.numpy.arrange", r"Did you mean mindspore.numpy.arange\?"),
        ("import mindspore.train.callbacks", r"Did you mean mindspore.train.callback\?"),
        ("import mindspore.nn.probability.bijector", "nn.probability exists in MindSpore"),
    ],
)
def test_a_missing_module_is_explained(statement, message, mindspore):
    with pytest.raises(ModuleNotFoundError, match=message):
        exec(statement)


def test_without_the_alias_messages_say_mslab():
    with pytest.raises(ImportError, match=r"Did you mean mslab.nn.Dense\?"):
        exec("from mslab.nn import Dence")


def test_a_missing_method_is_explained():
    tensor, rows = mslab.Tensor([1.0]), mslab.dataset.NumpySlicesDataset([1, 2])
    for thing, name, message in [
        (tensor, "to_csr", "Sparse tensors are left out"),
        (tensor, "igammac", "Tensor.igammac exists in MindSpore"),
        (tensor, "asnumpi", "Did you mean 'asnumpy'"),
        (rows, "device_que", "Dataset.device_que exists in MindSpore"),
        (rows, "shufle", r"Did you mean mslab.dataset.Dataset.shuffle\?"),
        (mslab.Model(mslab.nn.ReLU()), "evaluate", r"Did you mean mslab.Model.eval\?"),
        (mslab.nn.ReLU(), "shard", "only plain data parallelism"),
    ]:
        with pytest.raises(AttributeError, match=message):
            getattr(thing, name)


def test_another_device_runs_on_the_cpu_and_says_so_once(capsys, monkeypatch):
    monkeypatch.setattr(notices, "_said", set())
    mslab.set_context(device_target="Ascend", device_id=3, max_call_depth=2000)
    mslab.set_device("Ascend", 3)
    assert capsys.readouterr().err.count("runs on the CPU") == 1
    assert [mslab.get_context(key) for key in ("device_target", "device_id")] == ["CPU", 3]


def test_one_bad_setting_changes_none():
    with pytest.raises(ValueError, match="Did you mean 'device_target'"):
        mslab.set_context(mode=mslab.GRAPH_MODE, devce_target="CPU")
    assert mslab.get_context("mode") == mslab.PYNATIVE_MODE


def test_hints_for_mindspores_compiler_change_nothing(capsys):
    @mslab.jit_class
    class Scale:
        by = 3

    @mslab.ms_function
    @mslab.lazy_inline(attrs=["by"])
    @mslab.no_inline
    def total(pair):
        return (pair[0] + pair[1]) * Scale.by

    for first in (1.0, 5.0):
        pair = mslab.mutable((mslab.tensor(first), mslab.tensor(2.0)))
        assert total(pair).item() == (first + 2) * 3
    mslab.run_check()
    assert "mslab works" in capsys.readouterr().out
