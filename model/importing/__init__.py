"""From a `torch.nn.Transformer` state dict to a model folder."""
