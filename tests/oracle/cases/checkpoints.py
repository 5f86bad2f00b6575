"""Checkpoints cross in both directions: each framework reads a file that the other wrote.

`files/by_mindspore.ckpt` and `files/by_mslab.ckpt` come from `write_file`. A recording writes
the first if it is missing, and `python -m oracle.cases.checkpoints`, run in `tests`, the second.
Likewise for the two `.safetensors` files.
"""

import hashlib
import os
import tempfile
from collections import OrderedDict
from pathlib import Path
from unittest import mock

import numpy as np

from oracle.table import HERE, Table, ms, sample

table = Table()
nn = ms.nn
APPENDED = {"epoch": 3, "rate": 0.25, "done": True, "note": "第三 é", "best": ms.Tensor([1, 2])}


def training_step():
    net = nn.SequentialCell(
        nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Dense(32, 3)
    )
    optimizer = nn.Adam(net.trainable_params(), 0.01)
    return net, nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)


def train(step, seeds):
    labels = ms.Tensor(np.array([0, 1, 2, 1], np.int32))
    return [step.set_train()(ms.Tensor(sample(4, 1, 4, 4, seed=seed)), labels) for seed in seeds]


def write_file():
    _, step = training_step()
    train(step, range(3))
    path = str(HERE / "files" / f"by_{ms.__name__}.ckpt")
    ms.save_checkpoint(step, path, append_dict=dict(APPENDED), crc_check=True)


def resume(writer):
    path = HERE / "files" / f"by_{writer}.ckpt"
    if writer == ms.__name__ == "mindspore" and not path.exists():
        write_file()
    net, step = training_step()
    saved = ms.load_checkpoint(str(path), crc_check=True)
    left_over = ms.load_param_into_net(step, saved)
    predictions = ms.Model(net).predict(ms.Tensor(sample(2, 1, 4, 4)))
    appended = {name: saved[name] for name in APPENDED}
    return list(saved), left_over, appended, predictions, train(step, range(3, 6))


table.add("written_by_mindspore", lambda: resume("mindspore"), tolerance=1e-4)
table.add("written_by_mslab", lambda: resume("mslab"), tolerance=1e-4)


def write_safetensors():
    turned = ms.Tensor(sample(2, 3)).T  # here a view, whose memory lies the other way round
    appended = {name: value for name, value in APPENDED.items() if name != "note"}
    path = str(HERE / "files" / f"by_{ms.__name__}")
    how = {"append_dict": appended, "crc_check": True, "format": "safetensors"}
    ms.save_checkpoint([{"name": "turned", "data": turned}], path, **how)


def read_safetensors(writer):
    path = HERE / "files" / f"by_{writer}.safetensors"
    if writer == ms.__name__ == "mindspore" and not path.exists():
        write_safetensors()
    saved = ms.load_checkpoint(str(path), crc_check=True, format="safetensors")
    return list(saved), saved


table.add("safetensors_by_mindspore", lambda: read_safetensors("mindspore"))
table.add("safetensors_by_mslab", lambda: read_safetensors("mslab"))


def saving(what, read=ms.load_checkpoint, **options):
    with tempfile.TemporaryDirectory() as folder:
        ms.save_checkpoint(what, os.path.join(folder, "net"), **options)
        return read(os.path.join(folder, "net.ckpt"))


def digest_and_values(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest(), ms.load_checkpoint(path)


@table.case
def same_bytes_for_each_dtype():
    kinds = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
    tensors = [{"name": k, "data": ms.Tensor(sample(2, 1, low=0, high=9, dtype=k))} for k in kinds]
    return saving(tensors, digest_and_values, append_dict={**APPENDED, "empty": ""}, crc_check=True)


@table.case
def same_bytes_in_slices():
    """Slices are really 512 MiB. Both frameworks are made to cut them at 1 KiB."""
    limit = {
        "mindspore": ("mindspore.train.serialization.SLICE_SIZE", 1),
        "mslab": ("mslab.formats.checkpoint.SLICE_BYTES", 1024),
    }
    values = sample(3, 200)
    with mock.patch(*limit[ms.__name__]):
        digest, loaded = saving([ms.Parameter(values, "big")], digest_and_values, crc_check=True)
    return digest, bool((loaded["big"].asnumpy() == values).all())


def layers(classes=2, dtype=ms.float32, **names):
    def dense():
        return nn.Dense(1, classes, ms.Tensor(sample(classes, 1), dtype), "zeros", dtype=dtype)

    return nn.SequentialCell(OrderedDict((name, cell or dense()) for name, cell in names.items()))


def loading(name, saved, net, raises=False, **options):
    def case():
        values, target = saving(saved()), net()
        for parameter in target.get_parameters():
            parameter.set_data(ms.Tensor(np.ones(parameter.shape), parameter.dtype))
        result = ms.load_param_into_net(target, values, **options)
        return result, [parameter.asnumpy() for parameter in target.get_parameters()]

    table.add(name, case, raises=raises)


def one(**options):
    return layers(fc=None, **options)


loading("renamed", one, lambda: layers(head=None))
loading("partly", lambda: layers(fc=None, old=None), lambda: layers(fc=None, new=None))
loading("prefix_in_file", lambda: layers(body=one()), one)
loading("prefix_in_file_strict", lambda: layers(body=one()), one, strict_load=True)
loading("prefix_in_net", one, lambda: layers(body=one()))
loading("other_width", lambda: one(dtype=ms.float16), one)
loading("other_width_strict", lambda: one(dtype=ms.float16), one, True, strict_load=True)
loading("other_shape", lambda: one(classes=3), one, True)

for name, options in {
    "filter_prefix": {"filter_prefix": "a.w"},
    "specify_prefix": {"specify_prefix": ["b", "a.b"]},
    "choice_func": {"choice_func": lambda name: "bias" in name},
}.items():
    table.add(
        name,
        lambda options=options: saving(
            layers(a=None, b=None), lambda path: list(ms.load_checkpoint(path, **options))
        ),
    )
table.add("chosen_when_saving", lambda: saving(one(), choice_func=lambda name: "bias" in name))
table.add("saved_from_dict", lambda: saving({"w": ms.Parameter(sample(2), "other")}))

for name, mistake in {
    "no_such_file": lambda: ms.load_checkpoint("nowhere.ckpt"),
    "path_object": lambda: ms.load_checkpoint(Path("nowhere.ckpt")),
    "save_a_model": lambda: saving(ms.Model(one())),
    "append_a_list": lambda: saving(one(), append_dict={"losses": [1.0]}),
    "path_for_dict": lambda: ms.load_param_into_net(one(), "net.ckpt"),
    "tensor_for_parameter": lambda: ms.load_param_into_net(one(), {"fc.bias": ms.Tensor([1.0])}),
    "all_filtered": lambda: saving(one(), lambda path: ms.load_checkpoint(path, None, False, "fc")),
}.items():
    table.add(name, mistake, raises=True)

if __name__ == "__main__":
    write_file()
    write_safetensors()
