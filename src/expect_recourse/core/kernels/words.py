"""Between 64 floats and the 64 bits of a word, in vector instructions.

The compiler does not find these in a loop, which then takes several times as long. The array is a
contiguous one of float64, and must hold all 64 values from `start`.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_intrinsic: Callable[[Any], Any] = intrinsic
_FLOATS, _BITS = ir.VectorType(ir.DoubleType(), 64), ir.VectorType(ir.IntType(1), 64)


@_intrinsic
def above(_: Any, array: Any, start: Any, cut: Any) -> Any:
    """Bit s says whether `array[start + s] > cut`."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = builder.load(_address(context, builder, signature, given), align=8)
        bits = builder.fcmp_ordered(">", values, _repeated(builder, given[2]))
        return builder.bitcast(bits, ir.IntType(64))

    return types.uint64(array, types.intp, types.float64), build


@_intrinsic
def add_where(_: Any, array: Any, start: Any, word: Any, amount: Any) -> Any:
    """Add the amount to `array[start + s]` for each bit s that is set."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        address = _address(context, builder, signature, given)
        old = builder.load(address, align=8)
        new = builder.fadd(old, _repeated(builder, given[3]))
        builder.store(builder.select(builder.bitcast(given[2], _BITS), new, old), address, align=8)

    return types.void(array, types.intp, types.uint64, types.float64), build


def _address(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, given[0]).data
    return builder.bitcast(builder.gep(data, [given[1]]), _FLOATS.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
