"""Stands in for a job under `stallblame run`: its recording is a made-up one, a segment at a time.

    feed_segments.py FOLDER [heads] [linger]

With `heads`, it exits only once every process has had segments dropped. With `linger`, it first
leaves time for that to be tried.
"""

import itertools
import os
import shutil
import socket
import sys
import time
from pathlib import Path

from cli_support import wait_until

PAUSE_S = 0.001

source, output = Path(sys.argv[1]), Path(os.environ["STALLBLAME_OUTPUT"])
names = sorted({path.name.split(".")[0] for path in source.glob("*.sbr")}, reverse=True)
for turn in itertools.zip_longest(*(sorted(source.glob(f"{name}.*.sbr")) for name in names)):
    for number, path in enumerate(turn):
        if path:
            name = f"{socket.gethostname()}-{os.getpid()}-{number:08x}{''.join(path.suffixes[-2:])}"
            shutil.copy(path, output / "arriving").rename(output / name)
    time.sleep(PAUSE_S)
if "heads" in sys.argv[2:]:
    wait_until(lambda: len(list(output.glob("*.head.zst"))) == len(names))
if "linger" in sys.argv[2:]:
    time.sleep(10)
