"""`make gpu-check`. It imports only torch, Triton and what the engine does."""
