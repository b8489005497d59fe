"""One rank under torchrun. All ranks use the first GPU, which gloo allows and NCCL does not."""

import contextlib
import io

import runner
import torch
import torch.distributed as dist

SLEEP_CYCLES = 400_000_000


def all_reduce():
    torch.manual_seed(dist.get_rank())
    values = torch.randn(4096, device="cuda")
    total = values.sum()
    torch.cuda._sleep(SLEEP_CYCLES)  # all_reduce launches
    values /= total.item()  # all_reduce waits
    dist.all_reduce(values)
    return runner.digest(values.cpu().numpy())


dist.init_process_group("gloo")
with contextlib.redirect_stdout(io.StringIO()) if dist.get_rank() else contextlib.nullcontext():
    runner.run(all_reduce)
dist.destroy_process_group()
