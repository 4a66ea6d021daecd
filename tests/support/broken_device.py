"""A server whose device breaks for good at the first search with two beams, as CUDA's can.

`python -m tests.support.broken_device serve ...` takes the flags of `dragoman serve`.
"""

import sys

from dragoman.model.backends.native.backend import NativeBackend
from dragoman.service.cli.main import main
from dragoman.service.engine import process, supervisor

working_step, faults = NativeBackend.launch, []


def step(backend, plan, bonuses):
    if faults or (plan["candidates"] == 3).any():
        faults.append(RuntimeError("an illegal memory access was encountered"))
        raise faults[-1]
    return working_step(backend, plan, bonuses)


if __name__ == "__main__":
    NativeBackend.launch, NativeBackend.is_usable = step, lambda _: not faults
    supervisor.ENGINE_MODULE = "tests.support.broken_device"
    main() if sys.argv[1] == "serve" else process.main()
