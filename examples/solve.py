"""Solves Poisson's equation on a square grid with CuPy's conjugate gradients.

stallblame run -- python examples/solve.py
"""

import argparse
import time

import cupy
import scipy.sparse
from cupyx.scipy import sparse
from cupyx.scipy.sparse.linalg import cg


def laplacian(side: int) -> sparse.csr_matrix:
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    return sparse.csr_matrix(scipy.sparse.csr_matrix(scipy.sparse.kronsum(line, line)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Solve Poisson's equation.")
    parser.add_argument("--side", type=int, default=2048, help="grid points along each edge")
    options = parser.parse_args()

    matrix = laplacian(options.side)
    sources = cupy.ones(options.side**2)
    cg(matrix, sources, maxiter=5)

    cupy.cuda.nvtx.RangePush("solve")
    start = time.perf_counter()
    potential, unfinished = cg(matrix, sources, maxiter=20_000)
    residual = float(cupy.linalg.norm(sources - matrix @ potential) / cupy.linalg.norm(sources))
    seconds = time.perf_counter() - start
    cupy.cuda.nvtx.RangePop()
    outcome = "did not converge" if unfinished else "converged"
    print(f"{outcome} in {seconds:.2f} s; relative residual {residual:.1e}")


if __name__ == "__main__":
    main()
