"""Records what PyTorch computes: `python tests/train/pretrained/record.py`.

Run it with a Python that has torch, timm and transformers.
"""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
IMAGES = np.random.RandomState(0).randn(2, 3, 96, 96).astype(np.float32)
WORDS = np.array([[464, 3139, 286, 4881, 318]])  # "The capital of France is"
EVERY = 50  # of the 50,257 logits of a position
IDS = np.array([[1, 4, 0, 2], [3, 3, 1, 5]])


def small_network():
    """One layer of each kind whose weights PyTorch names or lays out in its own way."""
    import torch
    from torch import nn

    class Small(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(6, 4)
            self.lstm = nn.LSTM(4, 2, 2, batch_first=True, bidirectional=True)
            self.encoder = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)
            self.signal = nn.Sequential(
                nn.Conv1d(4, 4, 3, padding=1), nn.BatchNorm1d(4), nn.PReLU(4)
            )
            self.volume = nn.Sequential(nn.Conv3d(4, 4, 1), nn.BatchNorm3d(4), nn.GroupNorm(2, 4))
            self.head = nn.Linear(4, 6)
            self.head.weight = self.embed.weight

        def forward(self, ids):
            x = self.signal(self.encoder(self.lstm(self.embed(ids))[0]))
            return self.head(self.volume(x.reshape(2, 4, 1, 2, 2)).reshape(2, 4, 4))

    torch.manual_seed(0)
    net = Small()
    for name, value in net.state_dict().items():
        if value.is_floating_point():
            value.uniform_(0.5 if "running_var" in name else -1, 1)
    return net


def main():
    import timm
    import torch
    from safetensors.torch import save_file, save_model
    from transformers import GPT2LMHeadModel

    torch.set_grad_enabled(False)
    small = small_network().eval()
    save_model(small, HERE / "small.safetensors")
    save_file({"weight": torch.tensor([[1.5, -(2.0**100)]]).bfloat16()}, HERE / "half.safetensors")
    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    gpt = GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2").eval()
    np.savez(
        HERE / "logits.npz",
        small=small(torch.tensor(IDS)),
        resnet=resnet(torch.tensor(IMAGES)),
        gpt=gpt(torch.tensor(WORDS)).logits[..., ::EVERY],
    )


if __name__ == "__main__":
    main()
