"""Passes through more frames than the shim's table holds: all on new lines, or on the same ones."""

import sys
import types

import gpulib

FRAMES = 80_000
DEPTH = 200


def link(rest):
    return rest[0](rest[1:])


def link_at(line):
    return types.FunctionType(link.__code__.replace(co_firstlineno=line), {})


def wait(_):
    gpulib.synchronize()


gpulib.start()
for first in range(0, FRAMES, DEPTH):
    offset = first if sys.argv[1] == "new-lines" else 0
    link([*(link_at(1 + offset + depth) for depth in range(DEPTH)), wait])
gpulib.launch("last", 150)
gpulib.fetch()  # last waits
