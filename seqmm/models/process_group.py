"""Distributes inference over the processes that torchrun or accelerate launch has started."""

import os
import zlib
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ..engine.exceptions import InputError

if TYPE_CHECKING:
    from torch.distributed import ProcessGroupGloo

_RENDEZVOUS_TIMEOUT = timedelta(minutes=10)
# A long timeout is safe, because the launcher terminates all ranks as soon as one fails.
_ALL_REDUCE_TIMEOUT = timedelta(hours=6)


@dataclass(frozen=True)
class ProcessGroup:
    """The processes that run a model on the same rows together. The default is a single process."""

    rank: int = 0
    world_size: int = 1
    backend: "ProcessGroupGloo | None" = None

    def check_same_input(self, input_ids: np.ndarray) -> None:
        """Raise `InputError` unless all ranks have identical `input_ids`."""
        checksums = np.zeros(self.world_size, np.int64)
        checksums[self.rank] = zlib.crc32(input_ids.tobytes())
        checksums = self.sum_across_ranks(checksums)
        if len(np.unique(checksums)) > 1:
            raise InputError(
                f"The {self.world_size} launched processes have different rows or tokenizers.",
                code="rank_input_mismatch",
                hint="Pass all of the data, in the same order, on every rank: the ranks divide it"
                " among themselves.",
            )

    def sum_across_ranks(self, array: np.ndarray) -> np.ndarray:
        """Replace `array` in place with its element-wise sum over all ranks, and return it."""
        if self.backend is not None and self.world_size > 1:
            import torch

            options = torch.distributed.AllreduceOptions()
            options.timeout = _ALL_REDUCE_TIMEOUT
            self.backend.allreduce([torch.from_numpy(array)], options).wait()
        return array


def is_main_process() -> bool:
    """Return whether this process prints and saves results: it is rank 0, or it runs alone."""
    return not _is_distributed_launch() or os.environ["RANK"] == "0"


def get_local_rank() -> int:
    """Return the rank of this process on its machine, or 0 without a launcher."""
    return int(os.environ["LOCAL_RANK"]) if _is_distributed_launch() else 0


def get_process_group() -> ProcessGroup:
    """Return the group of all launched processes, or a group of this process alone.

    A script that has initialized its own process group may call on a single rank, so in that case
    each process works alone.
    """
    from torch import distributed

    if _is_distributed_launch() and not distributed.is_initialized():
        return _create_process_group()
    return ProcessGroup()


@cache
def _create_process_group() -> ProcessGroup:
    """Create a private group, which leaves the default group available to a later Trainer."""
    from torch import distributed

    try:
        rendezvous = distributed.rendezvous("env://", timeout=_RENDEZVOUS_TIMEOUT)
        store, rank, world_size = next(rendezvous)
        # After a restart, the launcher's store still holds the addresses of the terminated ranks.
        restart_count = os.getenv("TORCHELASTIC_RESTART_COUNT")
        store = distributed.PrefixStore(f"seqmm/{restart_count}", store)
        backend = distributed.ProcessGroupGloo(store, rank, world_size, _RENDEZVOUS_TIMEOUT)
    except RuntimeError as error:
        raise InputError(
            "Not all launched processes joined the process group for model inference.",
            code="rendezvous_failed",
            hint="Make the same call on every rank, or start the script without a launcher.",
        ) from error
    return ProcessGroup(rank, world_size, backend)


def _is_distributed_launch() -> bool:
    has_ranks = "RANK" in os.environ and "LOCAL_RANK" in os.environ
    return has_ranks and os.environ.get("WORLD_SIZE", "1") != "1"
