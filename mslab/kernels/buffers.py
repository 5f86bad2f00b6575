"""Memory for the kernels' results: aligned, and used again once nobody looks at it.

Fresh memory from the system costs a page fault for every 4 kB, which is more than most kernels
spend on computing it.
"""

import mmap
import sys
from itertools import accumulate

import numpy as np

ALIGNMENT = 64  # a cache line
_HUGE_PAGE = 2**21
_MOST_BYTES = 512 * 2**20

_spare: dict[int, list[tuple[np.ndarray, int]]] = {}


def allocate(size: int) -> tuple[np.ndarray, int]:
    """A buffer of bytes, and the aligned offset from which it has `size` of them."""
    # NumPy asks Linux for huge pages from 4 MB on. Kernels that stride through memory gain by them.
    step = _HUGE_PAGE if size >= _HUGE_PAGE // 2 else ALIGNMENT
    buffer = np.empty(size + -size % step + step, np.uint8)
    return buffer, -buffer.ctypes.data % step


def _is_round(size: int) -> bool:
    return size >= _HUGE_PAGE // 2 and size % 2**18 == 0 and sys.platform == "linux"


def _for_a_result(size: int) -> tuple[np.ndarray, int]:
    """With a round size, channels lie a large power of two apart, and in a huge page they would
    all compete for the same few places in the cache. Small pages scatter them.
    """
    if _is_round(size):
        return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8), 0
    return allocate(size)


def aligned(size: int) -> np.ndarray:
    buffer, offset = allocate(size)
    return buffer[offset : offset + size]


def aligned_copy(array: np.ndarray) -> np.ndarray:
    """The same values, placed so that no vector of them straddles two cache lines."""
    copy = np.ndarray(array.shape, array.dtype, *allocate(array.nbytes))
    copy[...] = array
    return copy


def side_by_side(sizes: list[int]) -> list[np.ndarray]:
    """Aligned buffers for results. Most are cut from one allocation."""
    steps = [0 if _is_round(size) else size + -size % ALIGNMENT + ALIGNMENT for size in sizes]
    starts = [0, *accumulate(steps)]
    whole = aligned(starts[-1])
    return [
        _for_a_result(size)[0] if _is_round(size) else whole[start : start + size]
        for start, size in zip(starts, sizes, strict=False)
    ]


def _unused(candidates: list[tuple[np.ndarray, int]], users: int) -> tuple[np.ndarray, int] | None:
    # Every view of a buffer refers to it, and so does another thread that has come this far.
    for buffer, offset in candidates:
        if sys.getrefcount(buffer) == users:
            return buffer, offset
    return None


_NO_USERS = next(count for count in range(9) if _unused([allocate(0)], count))


def borrow(size: int) -> tuple[np.ndarray, int]:
    """Like `allocate`. The buffer comes back by itself when its last view is gone."""
    if 1024 < size < _HUGE_PAGE // 2:  # similar sizes share buffers, as when a sequence grows
        size += -size % 2 ** (size.bit_length() - 3)
    candidates = _spare.get(size, [])
    found = _unused(candidates, _NO_USERS)
    if found:
        return found
    buffer, offset = _for_a_result(size)
    most = max(12, size // 4096)  # looking through them must cost less than the page faults
    if len(candidates) < most and size <= _MOST_BYTES // 4:
        kept = sum((each + 1024) * len(buffers) for each, buffers in list(_spare.items()))
        if kept + size > _MOST_BYTES or len(_spare) > 256:
            _spare.clear()
        _spare.setdefault(size, []).append((buffer, offset))
    return buffer, offset
