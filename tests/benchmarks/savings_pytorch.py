"""The PyTorch cases of savings.py, each in a slow form and a fixed one.

savings_pytorch.py record CASE...   runs each slow form once, and prints `timing CASE recorded NS`
savings_pytorch.py ROUNDS CASE...   times both forms by turns, and prints `timing CASE FORM NS`
"""

import itertools
import sys
import time
import traceback
from collections.abc import Callable

import torch

DEVICE = "cuda"

# Takes whether to run the slow form.
Case = Callable[[bool], object]


def network(inputs: int, width: int, layers: int) -> torch.nn.Module:
    parts: list[torch.nn.Module] = [torch.nn.Linear(inputs, width, device=DEVICE)]
    for _ in range(layers):
        parts += [torch.nn.Tanh(), torch.nn.Linear(width, width, device=DEVICE)]
    return torch.nn.Sequential(*parts)


def backpropagate(model: torch.nn.Module, batch: torch.Tensor) -> torch.Tensor:
    model.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    return loss.detach()


def loss_item() -> Case:
    """The host makes each batch, which it could do while the GPU trains on the last."""
    model = network(128, 2048, layers=3)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    batches = [torch.empty(4096, 128, pin_memory=True) for _ in range(20)]

    def train(slow: bool) -> object:
        losses: list = []
        for batch in batches:
            loss = backpropagate(model, batch.normal_().to(DEVICE, non_blocking=True))
            optimizer.step()
            losses.append(loss.item() if slow else loss)  # site: loss-item
        return losses if slow else torch.stack(losses).tolist()

    return train


def gradient_norms() -> Case:
    model = network(512, 512, layers=40)
    parameters = list(model.parameters())
    optimizer = torch.optim.SGD(parameters, lr=1e-4)
    batch = torch.randn(12288, 512, device=DEVICE)

    def train(slow: bool) -> object:
        norms: list = []
        for _ in range(10):
            backpropagate(model, batch)
            for parameter in parameters:
                norm = torch.linalg.vector_norm(parameter.grad)
                norms.append(norm.item() if slow else norm)  # site: gradient-norms
            optimizer.step()
        return norms if slow else torch.stack(norms).tolist()

    return train


def to_device() -> Case:
    pageable = torch.ones(16 << 20)
    pinned = pageable.pin_memory()

    def total(slow: bool) -> object:
        source = pageable if slow else pinned
        sums = []
        for _ in range(16):
            sums.append(source.to(DEVICE).sum())  # site: to-device
        return torch.stack(sums).tolist()

    return total


def to_host() -> Case:
    result = torch.ones(16 << 20, device=DEVICE)

    def fetch(slow: bool) -> object:
        for _ in range(16):
            if slow:
                result.cpu()  # site: to-host
            else:
                torch.empty_like(result, device="cpu", pin_memory=True).copy_(result)
        return result

    return fetch


def emptied_cache() -> Case:
    weights = torch.randn(4096, 4096, device=DEVICE)

    def multiply(slow: bool) -> object:
        for _ in range(40):
            torch.stack([weights @ weights for _ in range(3)]).sum()
            if slow:
                torch.cuda.empty_cache()  # site: emptied-cache
        return weights

    return multiply


def retuned() -> Case:
    layer = torch.nn.Conv2d(64, 64, 3, device=DEVICE)
    heights = itertools.count(100)

    @torch.no_grad()
    def convolve(slow: bool) -> object:
        torch.backends.cudnn.benchmark = slow
        for height in itertools.islice(heights, 40):
            layer(torch.ones(16, 64, height, 128, device=DEVICE))  # site: retuned
        return layer

    return convolve


CASES = {
    "loss-item": loss_item,
    "gradient-norms": gradient_norms,
    "to-device": to_device,
    "to-host": to_host,
    "emptied-cache": emptied_cache,
    "retuned": retuned,
}


def time_ns(case: Case, slow: bool) -> int:
    start_ns = time.perf_counter_ns()
    case(slow)
    torch.cuda.synchronize()
    return time.perf_counter_ns() - start_ns


def run(name: str, mode: str) -> None:
    case = CASES[name]()
    # The fixed form loads every kernel, and adds nothing to what is found in the slow one.
    time_ns(case, slow=False)
    if mode == "record":
        print(f"timing {name} recorded {time_ns(case, slow=True)}")
        return
    for _ in range(int(mode)):
        print(f"timing {name} slow {time_ns(case, slow=True)}")
        print(f"timing {name} fixed {time_ns(case, slow=False)}", flush=True)


def main() -> None:
    torch.set_num_threads(1)
    for name in sys.argv[2:]:
        try:
            run(name, mode=sys.argv[1])
        except Exception:
            traceback.print_exc(file=sys.stdout)


if __name__ == "__main__":
    main()
