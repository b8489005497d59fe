"""One rank of a JAX job on real NCCL, in which rank 1 is late. All ranks share the first GPU."""

import os
import time

RANK = int(os.environ["RANK"])
# NCCL refuses two ranks on one GPU unless they seem to be on different hosts.
os.environ.update(NCCL_HOSTID=f"host{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false")

import jax  # noqa: E402
import numpy as np  # noqa: E402
from jax.sharding import Mesh, NamedSharding, PartitionSpec  # noqa: E402

address = "127.0.0.1:" + os.environ["MASTER_PORT"]
jax.distributed.initialize(
    address, int(os.environ["WORLD_SIZE"]), RANK, [0], coordinator_bind_address=address
)
mesh = Mesh(np.array(jax.devices()), "rows")
rows = NamedSharding(mesh, PartitionSpec("rows"))
values = jax.make_array_from_process_local_data(rows, np.ones((1, 1024), np.float32))
total = jax.jit(lambda x: x.sum(0), out_shardings=NamedSharding(mesh, PartitionSpec()))
for _ in range(12):
    if RANK == 1:
        time.sleep(0.15)  # jax sleeps
    result = total(values).block_until_ready()  # jax reduces
print("total", np.asarray(result.addressable_data(0))[0])
