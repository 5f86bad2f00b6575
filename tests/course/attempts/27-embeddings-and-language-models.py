ALIKE = "alike = [similarity(row, table[i]) for row in table]\n"
PAIRS = "p = table[ids[:-1], ids[1:]]\n"
BEST = "kept, best = np.zeros(len(p)), np.argsort({})[:k]\nkept[best] = p[best]\n"

SKIP = ["train", "compare", "map", "sampling", "temperature"]
QUICKER = {"texts[:-500]": "texts[:2000]"}
ATTEMPTS = {
    "nearest": [
        (ALIKE + "return int(np.argsort(alike)[-2])", "right", ""),
        (ALIKE + "return Tensor(np.argsort(alike)[-2])", "right", ""),
        (ALIKE + "return np.argmax(alike)", "wrong", "itself"),
        (ALIKE + "return np.argsort(alike)[0]", "wrong", "least similar"),
        (ALIKE + "return sorted(alike)[-2]", "wrong", "Return the id"),
        (ALIKE + "del alike[i]\nreturn np.argmax(alike)", "wrong", "move up"),
        ("dots = table @ table[i]\ndots[i] = -np.inf\nreturn dots.argmax()", "wrong", "long"),
        (ALIKE + "table[i] = 0\nreturn np.argsort(alike)[-2]", "wrong", "changed a row"),
    ],
    "text-perplexity": [
        (PAIRS + "return perplexity(p)", "right", ""),
        (PAIRS + "return 2 ** -np.log2(p).mean()", "right", ""),
        (PAIRS + "return 1 / p.mean()", "wrong", "logarithms that must be averaged"),
        (PAIRS + "return p.prod() ** (-1 / len(p))", "wrong", "rounded to 0"),
        (PAIRS + "return -np.log(p).mean()", "wrong", "That is the loss"),
        ("return perplexity(table[ids[1:], ids[:-1]])", "wrong", "backwards"),
    ],
    "top-k": [
        (BEST.format("-p") + "return list(kept / kept.sum())", "right", ""),
        (BEST.format("-p") + "return kept", "wrong", "no longer add up"),
        (BEST.format("p") + "return kept / kept.sum()", "wrong", "smallest"),
        ("return np.sort(p)[-k:] / np.sort(p)[-k:].sum()", "wrong", "stay where it was"),
    ],
}
