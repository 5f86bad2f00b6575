"""The files that mslab shares with other programs: checkpoints, summaries, MindIR and ONNX."""
