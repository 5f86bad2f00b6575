ASK = "return net(Tensor([{}], ms.int32)).asnumpy()[0, {}].argmax()"
LINES = "poem = ''\nfor n in range(len(message)):\n    {}\nreturn poem"
SKIP = ["step", "train", "judge", "play", "real", "tokenizer", "continue", "stepper"]
ATTEMPTS = {
    "block-size": [
        ("return 12 * width**2 + 13 * width", "right", ""),
        ("return sum(each.size for each in Block(width, 2).trainable_params())", "right", ""),
        ("return 12 * width**2", "wrong", "Add their biases"),
        ("return 12 * width**2 + 9 * width", "wrong", "LayerNorms are missing"),
        ("return 11 * width**2 + 12 * width", "wrong", "`mix`"),
    ],
    "likeliest-next": [
        (ASK.format("ids[max(0, len(ids) - context) :]", -1), "right", ""),
        (ASK.format("ids[:context]", -1), "wrong", "latest tokens"),
        (ASK.format("ids[len(ids) - context :]", -1), "wrong", "as many as fit"),
        (ASK.format("ids", -1), "wrong", "no position embedding"),
        (ASK.format("ids[-context:]", 0), "wrong", "first place"),
    ],
    "acrostic": [
        (
            LINES.format("poem += message[n]; poem += go_on(poem, 4)[-4:] + marks[n % 2]"),
            "right",
            "",
        ),
        (LINES.format("poem += go_on(message[n], 4) + marks[n % 2]"), "wrong", "written alone"),
        (LINES.format("poem = go_on(poem + message[n], 5) + marks[n % 2]"), "wrong", "six"),
        (LINES.format("poem += go_on(poem + message[n], 4) + marks[n % 2]"), "wrong", "twice"),
    ],
}
