"""One rank of a PyTorch job on real NCCL: `torch_ranks.py CASE`. All ranks share the first GPU."""

import datetime
import gc
import os
import sys
import time

RANK = int(os.environ["RANK"])
# NCCL refuses two ranks on one GPU unless they seem to be on different hosts.
os.environ.update(NCCL_HOSTID=f"host{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
os.environ.update(GLOO_SOCKET_IFNAME="lo")

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402
from torch.utils.data import DataLoader, Dataset  # noqa: E402

STEPS = 12
DELAY_S = 0.08
BATCH = 4
WIDTH = 128


def two_groups():
    """Rank 2 holds up rank 3 in their pair, and both hold up the rest."""
    dist.init_process_group("nccl")
    pair = [dist.new_group([0, 1]), dist.new_group([2, 3])][RANK // 2]
    values = torch.ones(1 << 12, device="cuda")
    for _ in range(STEPS):
        time.sleep(DELAY_S if RANK == 2 else 0.005)  # two_groups sleeps
        values.fill_(1)
        dist.all_reduce(values, group=pair)
        dist.all_reduce(values)
        values[0].item()


class Rows(Dataset):
    def __len__(self):
        return STEPS * BATCH

    def __getitem__(self, index):
        if RANK == 1:
            time.sleep(2 * DELAY_S / BATCH)  # the loader sleeps
        return torch.full((WIDTH,), index / 100)


def layers():
    return torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(2))).cuda()


def train(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for batch in DataLoader(Rows(), batch_size=BATCH):  # train loads
        loss = model(batch.cuda()).square().mean()
        optimizer.zero_grad()
        loss.backward()  # train goes backward
        optimizer.step()
        loss.item()


def ddp():
    dist.init_process_group("nccl")
    train(torch.nn.parallel.DistributedDataParallel(layers()))


def fsdp():
    from torch.distributed.fsdp import fully_shard

    dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
    model = layers()
    for layer in model:
        fully_shard(layer)
    train(fully_shard(model))


def collections():
    """The ranks take turns to collect garbage."""
    dist.init_process_group("nccl")
    gc.disable()
    kept = [[] for _ in range(1_000_000)]
    values = torch.ones(1 << 12, device="cuda")
    for step in range(STEPS):
        if step % dist.get_world_size() == RANK:
            gc.collect()  # collections collects
        dist.all_reduce(values)
        values[0].item()
    return kept


def gloo_barrier():
    dist.init_process_group("gloo")
    values = torch.ones(1 << 12, device="cuda")
    for _ in range(STEPS):
        if RANK == 1:
            time.sleep(DELAY_S)  # gloo_barrier sleeps
        values.sum().item()
        dist.barrier()  # gloo_barrier waits


def timeout():
    """PyTorch's watchdog ends the job, in which rank 1 never joins the fourth collective."""
    dist.init_process_group("nccl")
    values = torch.ones(1 << 12, device="cuda")
    dist.all_reduce(values)
    dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=3))
    for step in range(STEPS):
        if RANK == 1 and step == 2:
            time.sleep(20)  # timeout sleeps
        dist.all_reduce(values)  # timeout reduces
        values[0].item()


def interface():
    """Splits, sends in a batch and alone, and a captured collective."""
    dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
    size = dist.get_world_size()
    everyone = dist.new_group(list(range(size)))
    values, got = torch.ones(64, device="cuda"), torch.empty(64, device="cuda")
    dist.all_reduce(values, group=everyone)
    ring = (dist.isend, values, (RANK + 1) % size), (dist.irecv, got, (RANK - 1) % size)
    for work in dist.batch_isend_irecv([dist.P2POp(*each) for each in ring]):
        work.wait()
    (dist.recv if RANK % 2 else dist.send)(values, RANK ^ 1)
    dist.all_to_all_single(got, values)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        dist.all_reduce(values[:32])  # interface captures
    for _ in range(3):
        graph.replay()
    dist.barrier()
    print("total", values.sum().item())
    graph.reset()


torch.cuda.set_device(0)
globals()[sys.argv[1]]()
dist.destroy_process_group()
