"""The simulated driver through ctypes, for its own tests. Use it in a process of its own."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import harness

SUCCESS = 0
NOT_READY = 600
NON_BLOCKING = 1
DISABLE_TIMING = 2
ENDLESS_NS = 3600_000 * harness.MS


class Driver:
    """Calls are attributes, and must succeed. Integers are passed as whole words."""

    def __init__(self, start=True):
        self.library = ctypes.CDLL(str(harness.SIMULATOR / "libcuda.so.1"))
        if start:
            self.cuInit(0)
            self.context = self.make("cuDevicePrimaryCtxRetain", 0)
            self.cuCtxSetCurrent(self.context)
            self.module = self.make("cuModuleLoadData", b"any image")

    def result(self, name, *arguments):
        words = (c_uint64(word) if isinstance(word, int) else word for word in arguments)
        return getattr(self.library, name)(*words)

    def __getattr__(self, name):
        def call(*arguments):
            result = self.result(name, *arguments)
            assert result == SUCCESS, f"{name} gave {result}"

        return call

    def make(self, name, *arguments):
        """Makes a call whose first parameter receives a handle or an address."""
        out = c_void_p()
        getattr(self, name)(byref(out), *arguments)
        return out.value

    def stream(self, flags=NON_BLOCKING):
        return self.make("cuStreamCreate", flags)

    def event(self, stream=None, flags=DISABLE_TIMING):
        event = self.make("cuEventCreate", flags)
        if stream is not None:
            self.cuEventRecord(event, stream)
        return event

    def launch(self, stream, ns, name=b"kernel", call="cuLaunchKernel"):
        function = self.make("cuModuleGetFunction", self.module, name)
        duration = c_uint64(ns)
        parameters = (c_void_p * 1)(ctypes.addressof(duration))
        getattr(self, call)(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, None)

    def is_done(self, event):
        result = self.result("cuEventQuery", event)
        assert result in (SUCCESS, NOT_READY), f"cuEventQuery gave {result}"
        return result == SUCCESS

    def export(self, name):
        return ctypes.cast(getattr(self.library, name), c_void_p).value

    def look_up(self, name, version, flags=0):
        """The address that cuGetProcAddress gives, and its status."""
        address, status = c_void_p(1), c_int(-1)
        self.cuGetProcAddress_v2(name.encode(), byref(address), version, flags, byref(status))
        return address.value, status.value

    def node_count(self, graph):
        count = c_size_t()
        self.cuGraphGetNodes(graph, None, byref(count))
        return count.value
