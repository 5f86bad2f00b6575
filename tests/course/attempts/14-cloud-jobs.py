def parser(batch_size, momentum="type=float, default=0.9"):
    return (
        "for name in ('--data_url', '--train_url'):\n"
        "    parser.add_argument(name, required=True)\n"
        f"parser.add_argument('--batch_size', {batch_size})\n"
        f"parser.add_argument('--momentum', {momentum})"
    )


def last(key, nothing=" if found else None"):
    return (
        "import re\n"
        "found = {n: re.findall(r'\\d+', n)[-2:] for n in names if '.ckpt' in n}\n"
        f"return sorted(found, key=lambda n: {key})[-1]{nothing}"
    )


def hand_in(model, result):
    return (
        f"ms.save_checkpoint(net, {model} + 'model.ckpt')\n"
        f"with open({result} + 'result.json', 'w') as file:\n"
        "    json.dump({'accuracy': accuracy}, file)"
    )


NUMBERS = "[int(each) for each in found[n]]"
SKIP = ["submit", "watch", "results", "predict", "fail", "resume", "sweep"]
ATTEMPTS = {
    "read-arguments": [
        (parser("type=int, default='32'"), "right", ""),
        (parser("default=32"), "wrong", "stays text"),
        (parser("type=int"), "wrong", "needs a `default`"),
        (parser("type=float, default=32"), "wrong", "part of an image"),
        (parser("type=int, default=32", "type=int, default=0.9"), "wrong", "invalid int value"),
        (parser("type=int, default=64"), "wrong", "not the one"),
        (
            parser("type=int, default=32").replace("required=True", "type=Path"),
            "wrong",
            "should stay text",
        ),
    ],
    "last-checkpoint": [
        (last(NUMBERS), "right", ""),
        (last("n"), "wrong", "You compared text"),
        (last("int(found[n][1])"), "wrong", "steps start again"),
        (last("(int(found[n][0]), found[n][1])"), "wrong", "The epoch is right"),
        (last(NUMBERS, nothing=""), "wrong", "finds no checkpoint"),
        ("return max(names)", "wrong", "no checkpoint"),
        (last(NUMBERS).replace("[-2:]", ""), "wrong", "belongs to the prefix"),
        (last(NUMBERS, "[:-5] if found else None"), "wrong", "as it is written"),
    ],
    "mend-results": [
        (hand_in("args.train_url", "args.train_url"), "right", ""),
        (hand_in("''", "args.train_url"), "wrong", "beside the code"),
        (hand_in("args.train_url", "args.data_url"), "wrong", "nothing in it travels back"),
        (
            hand_in("args.train_url", "args.train_url")
            .replace("args.train_url + 'result.json'", "args.train_url / 'result.json'")
            .replace("args.train_url + 'model.ckpt'", "str(args.train_url / 'model.ckpt')"),
            "right",
            "",
        ),
        (
            hand_in("args.train_url", "args.train_url").replace(
                "json.dump({'accuracy': accuracy}, file)", "file.write('high')"
            ),
            "wrong",
            "json.dumps",
        ),
    ],
}
