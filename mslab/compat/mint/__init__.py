"""`mindspore.mint`: what `ops` and `nn` have, in PyTorch's spelling. Loaded when first used."""
