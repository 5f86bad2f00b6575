"""What lets MindSpore programs run unchanged: the `mindspore` alias, and its import paths."""
