"""Work that one line makes and another launches. Each marked line calls a function that no other
does, so its kernels can be told by their names."""

import sys

import torch
from torch.utils.checkpoint import checkpoint


def leaf():
    return torch.rand(2048, 2048, device="cuda", requires_grad=True)


class Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient.erfc()  # custom launch


def custom():
    y = Spread.apply(leaf())  # custom function
    y.sum().backward()


def reentrant_block(x):
    y = x.tanh()  # reentrant
    return y.square()


def saved_block(x):
    y = x.sigmoid()  # not again entered
    return y.square()


def checkpoints():
    checkpoint(reentrant_block, leaf(), use_reentrant=True).sum().backward()
    checkpoint(saved_block, leaf(), use_reentrant=False).sum().backward()
    layer = torch.nn.Sequential(torch.nn.Softplus(), torch.nn.Softsign())
    y = checkpoint(layer, leaf(), use_reentrant=True)  # library block
    y.sum().backward()


def step(x):
    y = torch.nn.functional.silu(x)  # first captured
    y = torch.nn.functional.mish(y)  # second captured
    y = torch.nn.functional.mish(y[:512])  # third captured
    y.sum().backward()


def captured():
    x, graph, side = leaf(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        step(x)
    torch.cuda.synchronize()
    x.grad = None
    with torch.cuda.graph(graph):
        step(x)
    for _ in range(200):
        graph.replay()  # replay
    torch.cuda.synchronize()


def compiled():
    function = torch.compile(lambda x: (x @ x).cos(), mode="reduce-overhead")  # compiled region
    x = leaf()
    for _ in range(10):
        y = function(x)
        y.sum().backward()
        x.grad = None
        torch.cuda.synchronize()


for name in sys.argv[1:]:
    globals()[name]()
torch.cuda.synchronize()
