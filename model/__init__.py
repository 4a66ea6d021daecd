"""Tensors and tokens: checkpoints, the Transformer, its back ends and search. All internal."""
