"""An atomic counter for compiled threads."""

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from mctslab._jit.calls import Lowering


@intrinsic
def fetch_and_increment(typing_context: object, counter: types.Array) -> Lowering:
    """Atomically add 1 to `counter[0]`, an int64, and return its previous value."""

    def emit(context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: tuple) -> object:
        pointer = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", pointer, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), emit
