"""Prints the folder in which NVIDIA's wheels put include/cuda.h, if this Python has them."""

import sys
from pathlib import Path

roots = (Path(folder, "nvidia", "cu13") for folder in sys.path)
print(next((root for root in roots if (root / "include" / "cuda.h").exists()), ""))
