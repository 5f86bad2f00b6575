"""Published architectures, as a learner might write them."""

from mslab import nn, ops


def conv(inputs, outputs, size, stride=1):
    return nn.Conv2d(inputs, outputs, size, stride, "pad", size // 2, weight_init="zeros")


class Residual(nn.Cell):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1, self.bn1 = conv(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = conv(outputs, outputs, 3), nn.BatchNorm2d(outputs)
        shrinking = [conv(inputs, outputs, 1, 2), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.SequentialCell(shrinking)

    def construct(self, x):
        y = self.bn2(self.conv2(ops.relu(self.bn1(self.conv1(x)))))
        return ops.relu(y + self.downsample(x))


class ResNet18(nn.Cell):
    def __init__(self, classes=1000):
        super().__init__()
        self.conv1, self.bn1 = conv(3, 64, 7, 2), nn.BatchNorm2d(64)
        self.pool = nn.MaxPool2d(3, 2, "pad", 1)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.SequentialCell(Residual(a, b, b // a), Residual(b, b, 1))
            for a, b in ((64, 64), (64, 128), (128, 256), (256, 512))
        )
        self.fc = nn.Dense(512, classes)

    def construct(self, x):
        x = self.pool(ops.relu(self.bn1(self.conv1(x))))
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


class Block(nn.Cell):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = (nn.LayerNorm((width,), epsilon=1e-5) for _ in range(2))
        self.qkv, self.mix = nn.Dense(width, 3 * width, "zeros"), nn.Dense(width, width, "zeros")
        self.up, self.down = (
            nn.Dense(width, 4 * width, "zeros"),
            nn.Dense(4 * width, width, "zeros"),
        )

    def construct(self, x):
        batch, length, _ = x.shape
        qkv = self.qkv(self.norm1(x)).reshape(batch, length, 3, self.heads, -1)
        q, k, v = qkv.transpose(2, 0, 3, 1, 4)
        scores = q @ k.mT / q.shape[-1] ** 0.5 - 1e9 * ops.triu(ops.ones((length, length)), 1)
        x = x + self.mix((ops.softmax(scores) @ v).swapaxes(1, 2).reshape(x.shape))
        return x + self.down(ops.gelu(self.up(self.norm2(x)), approximate="tanh"))


class GPT(nn.Cell):
    def __init__(self, words=50257, positions=1024, width=768, heads=12, depth=6):
        super().__init__()
        self.words = nn.Embedding(words, width, embedding_table="zeros")
        self.places = nn.Embedding(positions, width)
        self.blocks = nn.SequentialCell([Block(width, heads) for _ in range(depth)])
        self.norm = nn.LayerNorm((width,), epsilon=1e-5)
        self.lm_head = nn.Dense(width, words, "zeros", has_bias=False)

    def construct(self, ids):
        x = self.words(ids) + self.places(ops.arange(ids.shape[1]))
        return self.lm_head(self.norm(self.blocks(x)))


GPT_NAMES = {
    "words": "wte", "places": "wpe", "blocks": "h", "norm": "ln_f", "norm1": "ln_1",
    "norm2": "ln_2", "qkv": "attn.c_attn", "mix": "attn.c_proj", "up": "mlp.c_fc",
    "down": "mlp.c_proj",
}  # fmt: skip


class Small(nn.Cell):
    """The twin of `record.small_network`."""

    def __init__(self, tied=True):
        super().__init__()
        self.embed = nn.Embedding(6, 4)
        self.lstm = nn.LSTM(4, 2, 2, batch_first=True, bidirectional=True)
        self.encoder = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)
        self.signal = nn.SequentialCell(
            nn.Conv1d(4, 4, 3, has_bias=True), nn.BatchNorm1d(4), nn.PReLU(4)
        )
        self.volume = nn.SequentialCell(
            nn.Conv3d(4, 4, 1, has_bias=True), nn.BatchNorm3d(4), nn.GroupNorm(2, 4)
        )
        self.head = nn.Dense(4, 6)
        if tied:
            self.head.weight = self.embed.embedding_table

    def construct(self, ids):
        x = self.signal(self.encoder(self.lstm(self.embed(ids))[0]))
        return self.head(self.volume(x.reshape(2, 4, 1, 2, 2)).reshape(2, 4, 4))
