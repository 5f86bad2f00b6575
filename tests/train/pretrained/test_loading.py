"""`load_pretrained`, against what PyTorch computes with the same files."""

import json
import os

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file

import mslab as ms
from mslab import nn
from train.pretrained import record
from train.pretrained.networks import GPT, GPT_NAMES, ResNet18, Small

SMALL = record.HERE / "small.safetensors"


def agrees(net, example, name, every=1):
    ours = net(ms.Tensor(example)).asnumpy()[..., ::every]
    with np.load(record.HERE / "logits.npz") as recorded:
        np.testing.assert_allclose(ours, recorded[name], rtol=0, atol=1e-3)


def published(model):
    files = ["model.safetensors", "config.json"]
    at_hand = all(huggingface_hub.try_to_load_from_cache(model, name) for name in files)
    if not at_hand and not os.environ.get("CI"):
        pytest.skip(f"{model} is not here: run `hf download {model} {' '.join(files)}`")
    return model


@pytest.mark.once
def test_resnet18():
    model, net = published("timm/resnet18.a1_in1k"), ResNet18()
    assert ms.load_pretrained(net, model).unused == []
    agrees(net, record.IMAGES, "resnet")
    assert ms.load_pretrained(ResNet18(5), model, skip="fc").kept == ["fc.weight", "fc.bias"]


@pytest.mark.once
def test_distilgpt2():
    model, net = published("distilbert/distilgpt2"), GPT()
    assert len(ms.load_pretrained(net, model, GPT_NAMES).transposed) == 6 * 4
    agrees(net, record.WORDS, "gpt", record.EVERY)


@pytest.mark.parametrize("tied", [True, False])
def test_each_kind_of_layer(tied):
    net = Small(tied)
    ms.load_pretrained(net, SMALL)
    agrees(net, record.IDS, "small")


def test_bfloat16_is_widened():
    net = nn.Dense(2, 1, has_bias=False)
    ms.load_pretrained(net, str(record.HERE / "half.safetensors"))
    assert net.weight.tolist() == [[1.5, -(2.0**100)]]


def holder(**cells):
    net = nn.Cell()
    for name, cell in cells.items():
        setattr(net, name, cell)
    return net


def stored(folder, config=None, **shapes):
    """Random weights in a folder, with `_` for the dots of their names, but `__` for `_`."""
    arrays = {
        name.replace("_", ".").replace("..", "_"): np.random.rand(*shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    save_file(arrays, folder / "model.safetensors")
    if config:
        (folder / "config.json").write_text(json.dumps(config))
    return arrays


def dense(inputs, outputs):
    return nn.Dense(inputs, outputs, has_bias=False)


def test_a_backbone_under_a_new_head():
    net = holder(backbone=Small(), classes=nn.Dense(6, 2))
    before = net.classes.weight.tolist()
    with pytest.raises(RuntimeError, match=r"nothing for these(.|\n)*classes.weight  \(2, 6\)"):
        ms.load_pretrained(net, SMALL)
    assert ms.load_pretrained(net, SMALL, skip=["classes"]).kept == [
        "classes.weight",
        "classes.bias",
    ]
    assert net.classes.weight.tolist() == before
    agrees(net.backbone, record.IDS, "small")


def test_every_fault_is_listed_and_nothing_is_loaded(tmp_path):
    stored(tmp_path, a_weight=(3, 2), a_bias=(3,), b_weight=(4, 3), c_weight=(5, 4))
    net = holder(a=dense(2, 3), b=dense(3, 7), mine=dense(4, 5))
    before = net.a.weight.tolist()
    with pytest.raises(RuntimeError) as error:
        ms.load_pretrained(net, tmp_path)
    for line in ("a.bias  (3,)", "b.weight  (7, 3) float32  <-  (4, 3)", "mine.weight", "c.weight"):
        assert f"\n    {line}" in str(error.value)
    assert net.a.weight.tolist() == before
    report = ms.load_pretrained(net, tmp_path, {"mine": "c"}, skip=["a.bias", "b"])
    assert report.sources == {"a.weight": "a.weight", "mine.weight": "c.weight"}
    assert report.unused == ["a.bias", "b.weight"]


def test_names_are_whole_words_and_can_be_swapped(tmp_path):
    arrays = stored(tmp_path, fc_weight=(3, 2), fc2_weight=(3, 2))
    net = holder(fc=dense(2, 3), fc2=dense(2, 3))
    ms.load_pretrained(net, tmp_path, {"fc": "fc2", "fc2": "fc"})
    assert net.fc.weight.tolist() == arrays["fc2.weight"].tolist()
    for mistake in ({"names": {"f": "fc"}}, {"skip": "fc3"}, {"transpose": ["fc."]}):
        with pytest.raises(ValueError, match="no layer is called so"):
            ms.load_pretrained(net, tmp_path, **mistake)


def test_a_prefix_is_not_chosen_among_equals(tmp_path):
    stored(tmp_path, student_fc_weight=(3, 2), teacher_fc_weight=(3, 2))
    with pytest.raises(RuntimeError, match="nothing for these"):
        ms.load_pretrained(holder(fc=dense(2, 3)), tmp_path, skip="student")


@pytest.mark.parametrize(
    ("config", "transpose", "turned"),
    [
        ({"model_type": "gpt2"}, None, True),
        (None, "c_proj", True),
        (None, [], False),
        (None, None, None),
    ],
)
def test_a_square_matrix_is_never_guessed_at(config, transpose, turned, tmp_path):
    arrays = stored(tmp_path, config, c__fc_weight=(2, 3), c__proj_weight=(3, 3))
    net, square = holder(c_fc=dense(2, 3), c_proj=dense(3, 3)), arrays["c_proj.weight"]
    if turned is None:
        with pytest.raises(RuntimeError, match=r"are square(.|\n)*c_proj.weight"):
            ms.load_pretrained(net, tmp_path)
        return
    ms.load_pretrained(net, tmp_path, transpose=transpose)
    assert net.c_fc.weight.tolist() == arrays["c_fc.weight"].T.tolist()
    assert net.c_proj.weight.tolist() == (square.T if turned else square).tolist()


def test_a_learners_own_layer_shows_its_layout_by_its_oblong_matrices(tmp_path):
    class Times(nn.Cell):
        def __init__(self, *shape):
            super().__init__()
            self.weight = ms.Parameter(ms.ops.zeros(shape))

    arrays = stored(tmp_path, {"model_type": "gpt2"}, c__fc_weight=(2, 3), c__proj_weight=(3, 3))
    net = holder(c_fc=Times(2, 3), c_proj=Times(3, 3))
    ms.load_pretrained(net, tmp_path)
    assert net.c_proj.weight.tolist() == arrays["c_proj.weight"].tolist()
    for other in (holder(c_fc=Times(3, 2), c_proj=Times(3, 3)), holder(c_proj=Times(3, 3))):
        with pytest.raises(RuntimeError, match="are square"):
            ms.load_pretrained(other, tmp_path)


def test_tying_must_agree_with_the_file(tmp_path):
    net = holder(wte=nn.Embedding(5, 2), lm_head=dense(2, 5))
    stored(tmp_path, {"vocab_size": 5, "tie_word_embeddings": False}, wte_weight=(5, 2))
    with pytest.raises(RuntimeError, match=r"lm_head\.weight"):
        ms.load_pretrained(net, tmp_path)
    stored(tmp_path, wte_weight=(5, 2), lm__head_weight=(5, 2))
    net.lm_head.weight = net.wte.embedding_table
    with pytest.raises(RuntimeError, match="different values"):
        ms.load_pretrained(net, tmp_path)


def test_a_model_in_parts(tmp_path):
    places = {"weight": "1.safetensors", "bias": "2.safetensors"}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    save_file({"weight": np.float16([[1, 2]])}, tmp_path / "1.safetensors")
    with pytest.raises(FileNotFoundError, match=r"lacks 2\.safetensors"):
        ms.load_pretrained(nn.Dense(2, 1), tmp_path)
    save_file({"bias": np.float16([3])}, tmp_path / "2.safetensors")
    net = nn.Dense(2, 1)
    ms.load_pretrained(net, tmp_path)
    assert net(ms.ops.ones((1, 2))).tolist() == [[6]]
