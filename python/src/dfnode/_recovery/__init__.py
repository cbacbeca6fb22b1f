"""Recovery inside the process. This package needs PyTorch."""
