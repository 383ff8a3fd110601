"""Ask the processor for memory before it is needed.

A policy's rows lie scattered through a large model, and waiting for each in turn costs more than using it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from envs.compiled import inlined

# How many rows ahead to ask.
LEAD = 8


@intrinsic
def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """Only a hint, so ``index`` may lie past the end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        # For reading, into every level of the data cache.
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, word(0), word(3), word(1)])

    return types.void(array, index), emit


@inlined
def prefetch_row(moves: Any, choice: int) -> None:
    """The start of the row of ``choice``. The processor sees for itself where a long one is going."""
    entry = moves.offsets[np.uint64(choice)]
    _prefetch(moves.chances, entry)
    _prefetch(moves.chances, entry + 8)
    _prefetch(moves.targets, entry)
    _prefetch(moves.targets, entry + 8)
