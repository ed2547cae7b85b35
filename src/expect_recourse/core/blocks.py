"""Cut rows into blocks, so that memory does not grow with their number."""

from collections.abc import Iterator

import torch

# Smaller blocks stay in the processor's cache, and larger ones cost less Python. A GPU wants large.
_CPU_VALUES = 2**20
_GPU_VALUES = 2**28


def row_blocks(
    rows: int, values_per_row: int, device: torch.device, parts: int = 1
) -> Iterator[slice]:
    """Even slices that cover `rows`, as many for each of so many `parts`.

    No rows give one empty slice, so that results can always be concatenated.
    """
    count = max(1, -(-rows // max(1, _budget(device) // max(1, values_per_row))))
    size = max(1, -(-rows // (count + -count % parts)))
    return (slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size))


def fits_a_block(values: int, device: torch.device) -> bool:
    return values <= _budget(device)


def _budget(device: torch.device) -> int:
    return _CPU_VALUES if device.type == "cpu" else _GPU_VALUES
