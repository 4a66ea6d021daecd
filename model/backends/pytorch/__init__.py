"""The PyTorch back end: any device and float precision."""
