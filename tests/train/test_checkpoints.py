import gzip
import io
import os
import pickle
import re
import subprocess
import sys
import tracemalloc
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mslab as ms
from mslab import nn
from mslab.dataset import NumpySlicesDataset
from mslab.formats import checkpoint
from oracle.table import HERE

REAL = (HERE / "files" / "by_mindspore.ckpt").read_bytes()
WITHOUT_CRC = REAL[:-17]


def named(**layers):
    return nn.SequentialCell(OrderedDict(layers))


def through_a_file(net, folder):
    ms.save_checkpoint(net, str(folder / "net"))
    return ms.load_checkpoint(str(folder / "net.ckpt"))


@pytest.mark.parametrize("writer", ["mindspore", "mslab"])
def test_we_write_the_very_bytes_that_mindspore_wrote_or_read(writer, tmp_path):
    path = HERE / "files" / f"by_{writer}.ckpt"
    ms.save_checkpoint(ms.load_checkpoint(str(path)), str(tmp_path / "again"), crc_check=True)
    assert (tmp_path / "again.ckpt").read_bytes() == path.read_bytes()


def test_a_process_killed_while_saving_leaves_the_last_checkpoint_whole(tmp_path):
    program = """if True:
        import sys, numpy as np, mslab as ms
        from mslab.formats import checkpoint

        def save(value):
            ms.save_checkpoint({name: np.full(50_000, value) for name in "ab"}, sys.argv[1])

        def stall_at_b(name, value, entries=checkpoint._entries):
            if name == "b":
                print("half written", flush=True)
                sys.stdin.read()
            return entries(name, value)

        save(1.0)
        checkpoint._entries = stall_at_b
        save(2.0)
    """
    path, pipe = str(tmp_path / "net.ckpt"), subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", program, path], stdin=pipe, stdout=pipe) as child:
        assert child.stdout.readline().strip() == b"half written"
        child.kill()
    assert [set(x.asnumpy()) for x in ms.load_checkpoint(path).values()] == [{1.0}, {1.0}]
    assert [each.name for each in tmp_path.glob("*.ckpt")] == ["net.ckpt"]


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return buffer.getvalue()


def entry(dims, kind, content):
    """One tensor called "w", spelt out without the code under test. All lengths are below 128."""
    tensor = dims + bytes([0x12, len(kind)]) + kind + bytes([0x1A, len(content)]) + content
    return bytes([0x0A, len(tensor) + 5, 0x0A, 1, ord("w"), 0x12, len(tensor)]) + tensor


A_BILLION = b"\x80\x94\xeb\xdc\x03"
BAD_FILES = {
    "is empty": b"",
    "cut short": REAL[:1000],
    "CRC checksum": REAL[:500] + bytes([REAL[500] ^ 1]) + REAL[501:],
    "a web page": b"\n\n<!DOCTYPE html><html><body>Not found</body></html>",
    "web page, probably": b"\xef\xbb\xbf<html>",
    "zip archive": zipped(),
    "pickle": pickle.dumps({"weight": [1.0]}),
    "gzip": gzip.compress(REAL, mtime=0),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "not a MindSpore checkpoint": bytes(4096),
    "not in the format": WITHOUT_CRC + bytes(4096),
    "1,000,000,000 bytes should follow, 3 do": b"\x0a" + A_BILLION + b"abc",
    "4,000,000,000 bytes, but has 4": entry(b"\x08" + A_BILLION, b"Float32", bytes(4)),
    "unknown dtype": entry(b"\x08\x01", b"object", bytes(8)),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_by_name_and_cause_without_allocating(cause, tmp_path):
    (tmp_path / "坏 file.ckpt").write_bytes(BAD_FILES[cause])
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"坏 file.ckpt .*{cause}"):
            ms.load_checkpoint(str(tmp_path / "坏 file.ckpt"))
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


@given(st.integers(0, len(WITHOUT_CRC) - 1), st.binary(max_size=4), st.integers(0, 4))
def test_any_damage_gives_arrays_or_our_own_error(at, inserted, removed):
    damaged = WITHOUT_CRC[:at] + inserted + WITHOUT_CRC[at + removed :]
    try:
        values, _ = checkpoint.read(io.BytesIO(damaged))
    except checkpoint.BadCheckpoint:
        return
    assert all(isinstance(value, np.ndarray | str) for value in values.values())


@pytest.mark.parametrize("name_length", range(20, 130, 10))
def test_no_real_file_is_taken_for_text(name_length):
    for length in range(name_length, name_length + 10):  # its second byte passes "<" and "{"
        checkpoint.write(file := io.BytesIO(), {"w" * length: np.ones(1)}, crc=False)
        file.seek(0)
        assert list(checkpoint.read(file)[0]) == ["w" * length]


def test_early_scalars_and_bfloat16_are_read():
    scalar = checkpoint.read(io.BytesIO(entry(b"\x08\x00", b"Int32", b"\x07\0\0\0")))[0]["w"]
    halves = checkpoint.read(io.BytesIO(entry(b"\x08\x02", b"BFloat16", b"\xc0?\0\xc0")))[0]["w"]
    assert (scalar.shape, scalar.item(), halves.tolist()) == ((), 7, [1.5, -2.0])


def test_a_missing_file_names_those_that_are_there(tmp_path):
    (tmp_path / "lenet_1-1_1875.ckpt").touch()
    with pytest.raises(ValueError, match=r"holds lenet_1-1_1875\.ckpt"):
        ms.load_checkpoint(str(tmp_path / "lenet-1_1875.ckpt"))


@pytest.mark.parametrize(
    ("build", "report"),
    [
        (lambda: named(head=nn.Dense(3, 2)), "NONE .* fc.weight has the shape of head.weight"),
        (lambda: named(body=named(fc=nn.Dense(3, 2))), "NONE .* have a prefix 'body.'"),
        (lambda: named(fc=nn.Dense(3, 2), out=nn.Dense(2, 1)), "only 2 .* out.weight, out.bias"),
    ],
)
def test_a_load_that_falls_short_says_which_and_why(build, report, tmp_path, capsys):
    ms.load_param_into_net(build(), through_a_file(named(fc=nn.Dense(3, 2)), tmp_path))
    assert re.search(report, capsys.readouterr().err)


def test_a_whole_load_is_silent_and_shares_no_memory(tmp_path, capsys):
    net = nn.Dense(3, 2)
    saved = through_a_file(nn.Dense(3, 2), tmp_path)
    assert ms.load_param_into_net(net, saved) == ([], [])
    np.testing.assert_array_equal(net.weight.asnumpy(), saved["weight"].asnumpy())
    saved["weight"].set_data(ms.Tensor(np.zeros((2, 3), np.float32)))
    assert net.weight.asnumpy().all()
    assert capsys.readouterr().err == ""


def test_a_wrong_shape_changes_nothing(tmp_path):
    saved = through_a_file(named(a=nn.Dense(3, 2), b=nn.Dense(2, 10)), tmp_path)
    net = named(a=nn.Dense(3, 2), b=nn.Dense(2, 5))
    before = net[0].weight.asnumpy().copy()
    with pytest.raises(RuntimeError, match=r"b.weight has shape \(5, 2\) .* \(10, 2\) .* b.bias"):
        ms.load_param_into_net(net, saved)
    np.testing.assert_array_equal(net[0].weight.asnumpy(), before)


def test_an_optimizers_state_is_never_taken_for_a_weight():
    saved = {"moments.weight": ms.Parameter(np.ones((2, 3), np.float32))}
    assert ms.load_param_into_net(nn.Dense(3, 2), saved)[0] == ["weight", "bias"]


@pytest.mark.parametrize("option", [{"enc_key": bytes(16)}, {"format": "npz"}])
def test_what_is_left_out_is_refused_by_name(option, tmp_path):
    with pytest.raises(ValueError, match=next(iter(option))):
        ms.save_checkpoint(nn.Dense(1, 1), str(tmp_path / "net"), **option)
    assert os.listdir(tmp_path) == []


def train(*callbacks, epochs=2):
    net, rows = nn.Dense(1, 1), np.ones((3, 1), np.float32)
    model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()))
    model.train(epochs, NumpySlicesDataset((rows, rows)).batch(1), list(callbacks))
    return net


def test_files_of_other_runs_are_never_touched(tmp_path):
    config = ms.CheckpointConfig(keep_checkpoint_max=1)
    first, second = (ms.ModelCheckpoint("net", str(tmp_path), config) for _ in range(2))
    train(first)
    kept = (tmp_path / "net-2_3.ckpt").read_bytes()
    train(
        second,
        ms.LambdaCallback(on_train_epoch_end=lambda _: (tmp_path / "net_1-0_0.ckpt").touch()),
    )
    assert sorted(os.listdir(tmp_path)) == ["net-2_3.ckpt", "net_1-0_0.ckpt", "net_1-2_3.ckpt"]
    assert (tmp_path / "net-2_3.ckpt").read_bytes() == kept


def test_a_callback_used_again_saves_the_new_weights(tmp_path):
    saver = ms.ModelCheckpoint("net", str(tmp_path), ms.CheckpointConfig(6))
    train(saver)
    net = train(saver)
    assert ms.load_checkpoint(saver.latest_ckpt_file_name)["weight"].item() == net.weight.item()


def test_exception_save_keeps_the_interrupted_step(tmp_path):
    def interrupt(context):
        if context.original_args().cur_step_num == 5:
            raise KeyboardInterrupt

    config = ms.CheckpointConfig(100, exception_save=True, append_info=["step_num"])
    with pytest.raises(KeyboardInterrupt):
        train(
            ms.ModelCheckpoint("net", str(tmp_path), config),
            ms.LambdaCallback(None, None, None, interrupt),
        )
    assert ms.load_checkpoint(str(tmp_path / "net-2_2_breakpoint.ckpt"))["step_num"].item() == 5


def test_prefix_and_directory_may_be_functions(tmp_path):
    def folder(args):
        return str(tmp_path / f"epoch{args.cur_epoch_num}")

    train(ms.ModelCheckpoint(lambda args: f"at{args.cur_step_num}", folder, ms.CheckpointConfig(3)))
    found = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.ckpt"))
    assert found == ["epoch1/at3.ckpt", "epoch2/at6.ckpt"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("again", [True, False])
@pytest.mark.parametrize("prefix", ["net", lambda args: f"at{args.cur_step_num}", lambda _: "best"])
@pytest.mark.parametrize("by_function", [False, True])
def test_another_model_gets_files_of_its_own(tmp_path, again, prefix, by_function):
    folder = (lambda _: str(tmp_path)) if by_function else str(tmp_path)
    savers = [ms.ModelCheckpoint(prefix, folder, ms.CheckpointConfig(1, 0, 2)) for _ in range(2)]
    train(savers[0])
    first, saver = contents(tmp_path), savers[not again]
    net = train(saver)
    assert first.items() < contents(tmp_path).items()
    assert len(contents(tmp_path)) == 2 * len(first)
    assert ms.load_checkpoint(saver.latest_ckpt_file_name)["weight"].item() == net.weight.item()


def test_training_that_goes_on_is_one_run_until_the_weights_are_reset(tmp_path):
    net, rows = nn.Dense(1, 1), np.ones((3, 1), np.float32)
    model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()))
    data = NumpySlicesDataset((rows, rows)).batch(1)
    saver = ms.ModelCheckpoint("net", str(tmp_path), ms.CheckpointConfig(3, 0, 2))
    model.train(2, data, saver)
    model.train(3, data, saver, initial_epoch=2)
    assert sorted(os.listdir(tmp_path)) == ["net-2_3.ckpt", "net-3_3.ckpt"]
    net.weight.set_data(ms.Tensor([[5.0]]))
    model.train(2, data, saver)
    assert sorted(os.listdir(tmp_path))[1:] == ["net-3_3.ckpt", "net_1-1_3.ckpt", "net_1-2_3.ckpt"]


@pytest.mark.parametrize("hard_links", [True, False])
def test_what_others_write_meanwhile_is_kept(tmp_path, monkeypatch, hard_links):
    def meddle(context):
        if context.original_args().cur_step_num == 1:
            for name in ("net-1_1.ckpt", "net-1_3.ckpt"):  # one that is to go, and one to come
                (tmp_path / name).write_text("theirs")

    def refuse(*paths):
        raise PermissionError

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    saver = ms.ModelCheckpoint("net", str(tmp_path), ms.CheckpointConfig(1, 0, 1))
    train(saver, ms.LambdaCallback(on_train_step_end=meddle))
    assert sorted(os.listdir(tmp_path)) == ["net-1_1.ckpt", "net-1_3.ckpt", "net_1-2_3.ckpt"]
    assert list(contents(tmp_path).values()).count(b"theirs") == 2


@pytest.mark.skipif(os.name == "nt", reason="Windows lets only administrators make links")
def test_saving_over_a_link_leaves_what_it_led_to(tmp_path):
    (tmp_path / "earlier").write_text("kept")
    for name in ("best.ckpt", "best.mindir"):
        (tmp_path / name).symlink_to("earlier")
    net, name = nn.Dense(1, 1), str(tmp_path / "best")
    ms.save_checkpoint(net, f"{name}.ckpt")
    ms.export(net, ms.Tensor([[1.0]]), file_name=name, file_format="MINDIR")
    assert (tmp_path / "earlier").read_text() == "kept"
    assert "weight" in ms.load_checkpoint(f"{name}.ckpt") and ms.load(f"{name}.mindir")


class Pair(nn.Cell):
    def __init__(self):
        super().__init__(auto_prefix=False)
        self.first, self.second = nn.Dense(2, 2), nn.Dense(2, 2)


def test_parameters_of_one_name_are_all_kept_or_refused(tmp_path):
    saved, loaded, path = Pair(), Pair(), str(tmp_path / "pair.ckpt")
    ms.save_checkpoint(saved, path)
    assert ms.load_param_into_net(loaded, ms.load_checkpoint(path)) == ([], [])
    for ours, theirs in zip(loaded.get_parameters(), saved.get_parameters(), strict=True):
        np.testing.assert_array_equal(ours.asnumpy(), theirs.asnumpy())
    with pytest.raises(ValueError, match="Two values are called 'weight'"):
        ms.save_checkpoint(saved.trainable_params(), path)
    with pytest.raises(ValueError, match="Two values are called 'bias'"):
        ms.save_checkpoint(saved.first, path, append_dict={"bias": 1})


def test_a_missing_layer_is_not_filled_from_its_namesake():
    net = nn.CellDict({"fc": nn.Dense(1, 1, has_bias=False), "aux_fc": nn.Dense(1, 1)})
    saved = {"aux_fc.weight": ms.Parameter([[1.0]]), "aux_fc.bias": ms.Parameter([1.0])}
    assert ms.load_param_into_net(net, saved)[0] == ["fc.weight"]


def test_loading_shares_no_memory_and_spoils_nothing_kept(tmp_path):
    net, path = nn.Dense(2, 2), str(tmp_path / "net.ckpt")
    ms.save_checkpoint(nn.Dense(2, 2), path)
    kept = net.weight.asnumpy()
    before = kept.copy()
    loaded = ms.load_checkpoint(path, net=net)
    np.testing.assert_array_equal(kept, before)
    np.testing.assert_array_equal(net.weight.asnumpy(), loaded["weight"].asnumpy())
    assert not np.shares_memory(net.weight.asnumpy(), loaded["weight"].asnumpy())


def test_safetensors_while_training(tmp_path):
    config = ms.CheckpointConfig(3, keep_checkpoint_max=1, format="safetensors")
    for _ in range(2):
        saver = ms.ModelCheckpoint("net", str(tmp_path), config)
        net = train(saver)
    assert sorted(os.listdir(tmp_path)) == ["net-2_3.safetensors", "net_1-2_3.safetensors"]
    saved = ms.load_checkpoint(saver.latest_ckpt_file_name, format="safetensors")
    assert saved["weight"].tolist() == net.weight.tolist()
    with pytest.raises(ValueError, match="Write format='safetensors'"):
        ms.load_checkpoint(saver.latest_ckpt_file_name)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "CRC"),
        (lambda data: b"", "empty"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (lambda data: b"PK\x03\x04" + data, "zip archive"),
    ],
)
def test_a_spoilt_safetensors_file_says_why(spoil, message, tmp_path):
    path = tmp_path / "net.safetensors"
    ms.save_checkpoint(nn.Dense(2, 2), str(tmp_path / "net"), crc_check=True, format="safetensors")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        ms.load_checkpoint(str(path), format="safetensors")


def test_safetensors_hold_no_text(tmp_path):
    with pytest.raises(TypeError, match="'note'"):
        ms.save_checkpoint({"note": "best"}, str(tmp_path / "net"), format="safetensors")
    assert os.listdir(tmp_path) == []
