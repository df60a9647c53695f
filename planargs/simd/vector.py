"""A numba type for 16 floats that LLVM lowers to AVX-512, AVX2, NEON or plain code.

Arithmetic and comparisons use Python's operators, and a scalar operand is broadcast. Loads and
stores take a flat offset into a C-contiguous float32 array and check no bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from planargs.simd.compiler import inlined

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)
_FAST = ("contract", "nsz", "arcp")
# A least-squares fit of 2^x on [−½, ½], highest power first.
_EXP2_SERIES = (0.00132186822, 0.0096717165, 0.0555089316, 0.240222377, 0.693146856, 1.0)


class _VectorType(types.Type):
    def __init__(self, name: str, element: ir.VectorType):
        self.llvm = element
        super().__init__(name)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType):
        super().__init__(manager, kind, kind.llvm)


_vector, _mask = _VectorType("Vector", _FLOATS), _VectorType("Mask", _BITS)


def _spread(builder: Any, scalar: Any) -> Any:
    one = builder.insert_element(
        ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined), scalar, ir.IntType(32)(0)
    )
    return builder.shuffle_vector(one, one, _INTS([0] * LANES))


def _operation(result: Any, emit: Callable[..., Any], *operands: Any) -> Any:
    """An intrinsic's signature and code, with scalar operands broadcast before `emit`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            value
            if isinstance(kind, _VectorType)
            else _spread(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *vectors)

    return result(*operands), generate


def _call(builder: Any, name: str, result: Any, *values: Any, fastmath: Any = ()) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, values, fastmath=fastmath)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _is_flat(array: Any, element: Any = types.float32) -> bool:
    return isinstance(array, types.Array) and array.dtype == element and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values)
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return (_vector(array, types.intp), generate) if _is_flat(array) else None


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        builder.store(values[2], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return (types.void(array, types.intp, _vector), generate) if _is_flat(array) else None


@intrinsic
def gather_pairs(_: Any, array: Any, offsets: Any) -> Any:
    """The low and the high 16 bits of the uint32 at each offset, as two vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        indices = builder.fptosi(values[1], _INTS)
        words = ir.Constant(_INTS, ir.Undefined)
        # Separate loads match the gather instruction's speed and exist on every CPU.
        for lane in map(ir.IntType(32), range(LANES)):
            index = builder.extract_element(indices, lane)
            word = builder.load(_address(context, builder, array, values[0], index))
            words = builder.insert_element(words, word, lane)
        low = builder.and_(words, _INTS([0xFFFF] * LANES))
        high = builder.lshr(words, _INTS([16] * LANES))
        halves = [builder.sitofp(half, _FLOATS) for half in (low, high)]
        return context.make_tuple(builder, signature.return_type, halves)

    signature = types.UniTuple(_vector, 2)(array, _vector)
    return (signature, generate) if _is_flat(array, types.uint32) else None


@intrinsic
def broadcast(_: Any, value: Any) -> Any:
    return _operation(_vector, lambda builder, vector: vector, value)


@intrinsic
def lane_numbers(_: Any) -> Any:
    """0, 1, ..., 15."""
    return _operation(_vector, lambda builder: _FLOATS([float(lane) for lane in range(LANES)]))


@intrinsic
def select(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _operation(_vector, lambda b, m, x, y: b.select(m, x, y), mask, chosen, otherwise)


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    """The lesser of each pair, and `second` where either is NaN."""
    return _operation(
        _vector, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y), first, second
    )


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """The greater of each pair, and `second` where either is NaN."""
    return _operation(
        _vector, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y), first, second
    )


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    return _operation(_vector, lambda b, x: _call(b, "llvm.sqrt.v16f32", _FLOATS, x), value)


@intrinsic
def absolute(_: Any, value: Any) -> Any:
    return _operation(_vector, lambda b, x: _call(b, "llvm.fabs.v16f32", _FLOATS, x), value)


@intrinsic
def exp2(_: Any, value: Any) -> Any:
    """2 to the power of values from −125 to 127, within 3 parts in 10 million."""

    def emit(builder: Any, power: Any) -> Any:
        # Adding 1.5 × 2²³ rounds to a whole number and leaves it in the lowest bits.
        shift = _FLOATS([12582912.0] * LANES)
        shifted = builder.fadd(power, shift, flags=_FAST)
        fraction = builder.fsub(power, builder.fsub(shifted, shift, flags=_FAST), flags=_FAST)
        result = _FLOATS([_EXP2_SERIES[0]] * LANES)
        for term in _EXP2_SERIES[1:]:
            product = builder.fmul(result, fraction, flags=_FAST)
            result = builder.fadd(product, _FLOATS([term] * LANES), flags=_FAST)
        exponent = builder.shl(builder.bitcast(shifted, _INTS), _INTS([23] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(result, _INTS), exponent), _FLOATS)

    return _operation(_vector, emit, value)


@inlined
def exp(value: Any) -> Any:
    """e to the power of any value, kept within the range of float32."""
    return exp2(minimum(127.0, maximum(-125.0, value * math.log2(math.e))))


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """An integer whose bit i is the mask's lane i."""
    return _operation(
        types.int64, lambda b, m: b.zext(b.bitcast(m, ir.IntType(LANES)), ir.IntType(64)), mask
    )


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The index of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic
def truncate(_: Any, value: Any) -> Any:
    """Round towards zero. Values must fit an int32."""
    return _operation(_vector, lambda b, x: b.sitofp(b.fptosi(x, _INTS), _FLOATS), value)


@intrinsic
def lane_sum(_: Any, value: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        name, zero = "llvm.vector.reduce.fadd.v16f32", ir.FloatType()(0)
        return _call(builder, name, zero.type, zero, vector, fastmath=("reassoc", "nsz"))

    return _operation(types.float32, emit, value)


@intrinsic
def lane_min(_: Any, value: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        name = "llvm.vector.reduce.fmin.v16f32"
        return _call(builder, name, ir.FloatType(), vector, fastmath=("nnan", "nsz"))

    return _operation(types.float32, emit, value)


def _define_operator(symbols: tuple[Any, ...], result: Any, emit: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _operation(result, emit, left, right)

    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, _VectorType) or isinstance(right, _VectorType):
            return implementation
        return None

    def implementation(left: Any, right: Any) -> Any:
        return apply(left, right)

    for symbol in symbols:
        overload(symbol)(choose)


_define_operator((operator.add, operator.iadd), _vector, lambda b, x, y: b.fadd(x, y, flags=_FAST))
_define_operator((operator.sub, operator.isub), _vector, lambda b, x, y: b.fsub(x, y, flags=_FAST))
_define_operator((operator.mul, operator.imul), _vector, lambda b, x, y: b.fmul(x, y, flags=_FAST))
_define_operator((operator.truediv,), _vector, lambda b, x, y: b.fdiv(x, y, flags=_FAST))
_define_operator((operator.lt,), _mask, lambda b, x, y: b.fcmp_ordered("<", x, y))
_define_operator((operator.le,), _mask, lambda b, x, y: b.fcmp_ordered("<=", x, y))
_define_operator((operator.gt,), _mask, lambda b, x, y: b.fcmp_ordered(">", x, y))
_define_operator((operator.ge,), _mask, lambda b, x, y: b.fcmp_ordered(">=", x, y))
_define_operator((operator.and_,), _mask, lambda b, x, y: b.and_(x, y))
