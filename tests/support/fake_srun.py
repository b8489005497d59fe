"""Stands in for srun: runs a command once in each folder, as if that were a host.

    fake_srun.py [--label] [--cut BYTES] FOLDER... -- COMMAND...

--label numbers each line, as srun's does. --cut mixes the tasks' output in pieces of that size,
without regard to lines, as Open MPI does. A folder's name can ask for trouble: a task in `dies`
ends after its first lines, and one in `hangs` stops there.
"""

import argparse
import itertools
import subprocess
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--label", action="store_true")
parser.add_argument("--cut", type=int)
parser.add_argument("folders", nargs="+", type=Path)
split = sys.argv.index("--")
options, command = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]


def pieces_of(number, folder):
    output = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    lines = [b"Welcome to <node> " + folder.name.encode() + b"\n", *output.splitlines(True)]
    lines = lines[:5] if folder.name in ("dies", "hangs") else lines
    lines = [b"%d: %s" % (number, line) for line in lines] if options.label else lines
    if not options.cut:
        return lines
    output = b"".join(lines)
    return [output[at : at + options.cut] for at in range(0, len(output), options.cut)]


for turn in itertools.zip_longest(*itertools.starmap(pieces_of, enumerate(options.folders))):
    sys.stdout.buffer.write(b"".join(filter(None, turn)))
sys.stdout.flush()
names = {folder.name for folder in options.folders}
if "hangs" in names:
    time.sleep(600)
sys.exit(137 if "dies" in names else 0)
