def convolved(rows, pad_mode="valid"):
    return f"return ops.conv2d(images, Tensor([[{rows}]], ms.float32), pad_mode={pad_mode!r})"


ATTEMPTS = {
    "softmax": [
        ("return ops.stack([ops.exp(row) / ops.exp(row).sum() for row in scores])", "right", ""),
        ("return ops.exp(scores) / ops.exp(scores).sum(axis=0)", "wrong", "over the batch"),
        ("return ops.exp(scores) / ops.exp(scores).sum(axis=1)", "wrong", "lined up"),
        ("return ops.exp(scores) / ops.exp(scores).sum()", "wrong", "sum of everything"),
        ("e = np.exp(scores.asnumpy())\nreturn e / e.sum(1, keepdims=True)", "right", ""),
        ("return ops.exp(scores)", "wrong", "Now divide"),
        ({"from mindspore.ops import softmax as my_softmax"}, "wrong", "MindSpore's own"),
    ],
    "below-minus-above": [
        ("return images[:, :, 2:, 1:-1] - images[:, :, :-2, 1:-1]", "right", ""),
        (convolved([[0, 1, 0], [0, 0, 0], [0, -1, 0]]), "wrong", "signs are swapped"),
        (convolved([[0, 0, 0], [-1, 0, 1], [0, 0, 0]]), "wrong", "right minus left"),
        (convolved([[-1, -1, -1], [0, 0, 0], [1, 1, 1]]), "wrong", "three pixels"),
        (convolved([[0, -1, 0], [0, 0, 0], [0, 1, 0]], "same"), "wrong", "was padded"),
        (convolved([[0, 1, 0], [0, 0, 0], [0, 1, 0]]), "wrong", "added the two"),
    ],
    "with-mirrors": [
        ("return ops.concat([photos, photos[:, :, :, ::-1]])", "right", ""),
        ("return ops.Concat()((photos, photos[:, ::-1]))", "wrong", "reverses the channels"),
        ("return ops.Concat()((photos, photos[:, :, ::-1]))", "wrong", "upside down"),
        ("return ops.stack((photos, photos[..., ::-1]))", "wrong", "a new axis"),
        ("return ops.Concat((photos, photos[..., ::-1]), axis=0)", "error", "TypeError"),
        ("return ops.cat((photos, photos.flip((3,))))", "right", ""),
        ("return photos, photos[..., ::-1]", "wrong", "separate pieces"),
        ({"from mindspore.ops import relu as with_mirrors"}, "wrong", "too few numbers"),
    ],
}
