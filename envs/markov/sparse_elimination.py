"""The rule of `elimination`, in any order of the states, storing only what fills in.

Neighbouring rows mostly have the same columns, so a panel of them is worked on together: the search for the
columns is shared, and the arithmetic runs across the panel in vector instructions.
"""

import numpy as np

from envs.compiled import inlined, kernel
from envs.markov.elimination import CHUNK, close_row
from envs.markov.factors import Factors
from envs.markov.limits import check_size
from envs.markov.rates import Rates, StalledError

PANEL = 16


def eliminate_sparse(rates: Rates, order: np.ndarray, blocks: np.ndarray, max_work: float) -> Factors:
    """Eliminate each of the ``blocks`` of ``order``. Stalls past ``max_work`` multiplications."""
    size = order.size
    rank = np.empty(size, np.int32)
    rank[order] = np.arange(size, dtype=np.int32)
    starts, middles = np.zeros(size + 1, np.int64), np.empty(size, np.int64)
    columns, values = np.empty(0, np.int32), np.empty(0)
    leaks, panel, row, work = rates.leaks[order], np.zeros(PANEL * size), 0, 0
    while row < size:
        if work > max_work:
            raise StalledError
        if (used := starts[row]) + panel.size > values.size:
            spare = 8 * rates.data.size + 2 * panel.size
            columns, values = with_room(columns[:used], spare), with_room(values[:used], spare)
        factors = starts, middles, columns, values, blocks
        allowance = int(min(CHUNK, max_work - work)) + 1
        row, done = _eliminate_panels(*rates[:3], leaks, order, rank, *factors, panel, row, allowance)
        work += done
    return Factors(starts, middles, columns[: starts[-1]], values[: starts[-1]], blocks, order)


def with_room(array: np.ndarray, spare: int) -> np.ndarray:
    """A copy, twice as long and more. Unlike `resize`, it leaves that untouched, where it takes no memory."""
    check_size(array.size, "entries in the factors that solving this chain exactly would take")
    larger = np.empty(2 * array.size + spare, array.dtype)
    larger[: array.size] = array
    return larger


@kernel
def _eliminate_panels(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    leaks: np.ndarray,
    order: np.ndarray,
    rank: np.ndarray,
    starts: np.ndarray,
    middles: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    blocks: np.ndarray,
    panel: np.ndarray,
    row: int,
    allowance: int,
) -> tuple[int, int]:
    """Go on from ``row`` while there is room and allowance; return the next row and the work done.

    The rate from the panel's row ``lane`` to ``column`` is ``panel[slots[column] * width + lane]``.
    """
    size, work, block = order.size, 0, 0
    slots = np.empty(size, np.int32)
    slots[:] = -1
    pending = np.empty(size + 1, np.int32)  # a heap of the panel's columns that are yet to be met
    met = np.empty(size, np.int32)
    rates = np.empty(PANEL)
    while row < size and work < allowance and starts[row] + panel.size <= values.size:
        while blocks[block + 1] <= row:
            block += 1
        width = min(PANEL, blocks[block + 1] - row)
        n_pending = n_met = 0
        for lane in range(width):
            n_pending = admit(row + lane, slots, pending, n_pending, n_met)
        for lane in range(width):
            for given in range(indptr[order[row + lane]], indptr[order[row + lane] + 1]):
                column = rank[indices[given]]
                n_pending = admit(np.int64(column), slots, pending, n_pending, n_met)
                panel[slots[column] * width + lane] += data[given]

        # Reroute what goes into each earlier state, from the earliest on.
        while n_pending:
            column = met[n_met] = pending[0]
            n_pending, n_met = pop(pending, n_pending), n_met + 1
            if column >= row:
                continue
            inside = column >= blocks[block]
            leak = leaks[column] if inside else 1.0
            place = np.uint64(slots[column] * width)
            for offset in range(np.uint64(width)):
                rates[offset] = panel[place + offset]
                leaks[np.uint64(row) + offset] += rates[offset] * leak
            if inside:
                for entry in range(np.uint64(middles[column] + 1), np.uint64(starts[column + 1])):
                    n_pending = admit(np.int64(columns[entry]), slots, pending, n_pending, n_met)
                    place, chance = np.uint64(slots[np.uint64(columns[entry])] * width), values[entry]
                    for offset in range(np.uint64(width)):
                        panel[place + offset] += rates[offset] * chance
                work += (starts[column + 1] - middles[column]) * width

        # Store the rows, and reroute what goes into each from the later ones of the panel.
        for lane in range(width):
            stop = starts[row]
            for index in range(n_met):
                column = met[index]
                rate = panel[np.uint64(slots[np.uint64(column)] * width + lane)]
                columns[np.uint64(stop)], values[np.uint64(stop)] = column, rate
                if column == row:
                    middles[row] = stop
                stop += (rate != 0) | (column == row)
            leaks[row] = close_row(values, middles[row], stop, leaks[row])
            for later in range(lane + 1, width):
                rate = panel[lane * width + later]
                if rate != 0:
                    leaks[row + later - lane] += rate * leaks[row]
                    for entry in range(np.uint64(middles[row] + 1), np.uint64(stop)):
                        place = np.uint64(slots[np.uint64(columns[entry])] * width + later)
                        panel[place] += rate * values[entry]
            row += 1
            starts[row] = stop
        for index in range(n_met):
            slots[met[index]] = -1
        panel[: n_met * width] = 0.0
        work += n_met * (100 + 10 * width)  # what the heap and the storing cost, counted as multiplications
    return row, work


@inlined
def admit(column: int | np.int64, slots: np.ndarray, heap: np.ndarray, size: int, n_met: int) -> int:
    """If ``column`` is new to the panel, give it the next slot and push it. Returns the heap's size."""
    if slots[np.uint64(column)] >= 0:
        return size
    slots[column], place = size + n_met, size
    while place and heap[(place - 1) >> 1] > column:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = column
    return size + 1


@inlined
def pop(heap: np.ndarray, size: int) -> int:
    """Remove ``heap[0]``, the least."""
    size -= 1
    item, place, child = heap[size], 0, 1
    while child < size:
        child += heap[child + 1] < heap[child]
        if item <= heap[child]:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = item
    return size
