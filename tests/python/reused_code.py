"""Compiles, runs and frees code that differs in one thing at a time, so that addresses repeat."""

import json

import gpulib

sites, addresses = [], []


def run(file, line, function):
    source = f"def {function}():" + "\n" * (line - 1) + " gpulib.synchronize()"
    names = {"gpulib": gpulib}
    exec(compile(source, file, "exec"), names)
    addresses.append(id(names[function].__code__))
    names.pop(function)()
    sites.append([file, line, function])


gpulib.start()
for number in range(10, 30):
    run(f"/generated/{number}.py", 2, "step")
for number in range(10, 30):
    run("/generated/lines.py", number, "step")
for number in range(10, 30):
    run("/generated/names.py", 2, f"step{number}")
print(json.dumps({"sites": sites, "reused": len(addresses) - len(set(addresses))}))
