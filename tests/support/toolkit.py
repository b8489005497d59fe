"""Finds the CUDA libraries of the machine that runs the tests, which need not have built them."""

import os
import shutil
import sysconfig
from pathlib import Path


def library_path() -> str:
    """LD_LIBRARY_PATH, followed by the toolkit's folders and those of NVIDIA's Python wheels."""
    roots = [Path("/usr/local/cuda")]
    if nvcc := shutil.which("nvcc"):
        roots.insert(0, Path(nvcc).resolve().parent.parent)
    folders = [root / "lib64" for root in roots]
    folders += [root / "extras" / "CUPTI" / "lib64" for root in roots]
    folders += sorted(Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib"))
    found = [str(folder) for folder in folders if folder.is_dir()]
    return ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *found]))
