"""Runs a script's cases and prints a line for each. Arguments are CASE or --no-CASE."""

import hashlib
import json
import sys
import traceback

# The first run loads modules and compiles, which can wait for kernels at other lines.
RUNS = 2


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def run(*cases):
    """A case that fails prints its traceback and no result, and the others still run."""
    named = [word for word in sys.argv[1:] if not word.startswith("--no-")]
    for case in cases:
        if (named and case.__name__ not in named) or f"--no-{case.__name__}" in sys.argv:
            continue
        try:
            results = [case() for _ in range(RUNS)]
        except Exception:
            traceback.print_exc()
        else:
            # In one piece and on a fresh line, since libraries print too.
            print(f"\nresult {case.__name__} {json.dumps(results)}\n", end="", flush=True)
