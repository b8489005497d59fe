"""Waits under many kinds of stack, and prints each stack as Python itself sees it."""

import contextlib
import json
import os
import sys

import gpulib

stacks = []


def describe_caller():
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        stack.append([code.co_filename, frame.f_lineno, name])
        frame = frame.f_back
    stacks.append(stack)


def probe_from(file, first_line=1, name="probe"):
    """A function at a site of its own, which waits for the stream."""
    source = "\n" * (first_line - 1) + f"def {name}(*_): describe_caller(); gpulib.synchronize()"
    names = {"describe_caller": describe_caller, "gpulib": gpulib}
    exec(compile(source, file, "exec"), names)
    return names[name]


def probe():
    return probe_from(f"/probes/{len(stacks)}.py")


class Built:
    def __init__(self, action):
        action()


def build_until_specialised():
    for action in [int] * 200 + [probe()]:
        Built(action)


def delegate():
    yield from (action() for action in [probe()])


@contextlib.contextmanager
def guard():
    try:
        yield
    except KeyError:
        probe()()


def call_over_several_lines():
    return sorted(
        [1],
        key=probe(),
    )


def jump_far():
    """Needs the line table's long forms, forwards and back."""
    gap = "\n" * 5000
    source = f"for _ in [1]:{gap} [{gap}probe()(){gap}for _ in [1] if not probe()()]{gap}probe()()"
    exec(compile(source, "/probes/far.py", "exec"))


class Text(str):
    """Its characters lie apart from the object."""


def use_unusual_names():
    probe_from("/probes/café.py", name="größe")()
    probe_from("/probes/模型.py", name="前向")()
    probe_from("/probes/🚀.py", first_line=70_000)()
    probe_from("<typed in>")()
    function = probe()
    function.__code__ = function.__code__.replace(co_filename=Text("/probes/subclass.py"))
    function()


def use_relative_name():
    probe_from("./lib/relative.py")()
    stacks[-1][0][0] = os.path.abspath("lib/relative.py")


gpulib.start()
build_until_specialised()
list(delegate())
with guard():
    raise KeyError
call_over_several_lines()
jump_far()
use_unusual_names()
use_relative_name()
print(json.dumps(stacks))
