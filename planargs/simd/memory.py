"""More ways between vectors and memory. As in `vector`, offsets are flat and unchecked."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from planargs.simd.compiler import inlined
from planargs.simd.vector import (
    _FAST,
    _FLOATS,
    _INTS,
    LANES,
    _address,
    _call,
    _is_flat,
    _spread,
    _vector,
)

BLOCK = 4
"""A vector holds a square of pixels with this side."""
_BLOCK_ROW = ir.VectorType(ir.FloatType(), BLOCK)
_ALIGNMENT = ir.IntType(32)(4)


@intrinsic(prefer_literal=True)
def local_vectors(_: Any, count: Any) -> Any:
    """An unset array for a constant number of vectors, which must not leave the function.

    It lies on the stack, so LLVM keeps a small one in registers.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = types.Array(types.float32, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = cgutils.alloca_once(builder, ir.ArrayType(_FLOATS, count.literal_value))
        array = context.make_array(kind)(context, builder)
        size, step = (context.get_constant(types.intp, n) for n in (count.literal_value * LANES, 4))
        populate_array(
            array, builder.bitcast(data, array.data.type), [size], [step], step, meminfo=None
        )
        return array._getvalue()

    return kind(count), generate


@intrinsic
def get(_: Any, vectors: Any, index: Any) -> Any:
    """`load`, counting in vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_address(context, builder, vectors, *values), align=4)

    return (_vector(vectors, types.intp), generate) if _is_flat(vectors) else None


@intrinsic
def put(_: Any, vectors: Any, index: Any, value: Any) -> Any:
    """`store`, counting in vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _vector_address(context, builder, vectors, *values[:2]), align=4)

    return (types.void(vectors, types.intp, _vector), generate) if _is_flat(vectors) else None


def _vector_address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    address = _address(context, builder, kind, array, builder.mul(index, index.type(LANES)))
    return builder.bitcast(address, _FLOATS.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _row_addresses(
    context: Any, builder: Any, kind: Any, values: Any, row: Any, count: int
) -> list[Any]:
    array, offset, stride = values[:3]
    offsets = [builder.add(offset, builder.mul(stride, stride.type(k))) for k in range(count)]
    addresses = [_address(context, builder, kind, array, offset) for offset in offsets]
    return [builder.bitcast(address, row.as_pointer()) for address in addresses]


@intrinsic
def _load_block(_: Any, array: Any, offset: Any, stride: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _row_addresses(context, builder, array, values, _BLOCK_ROW, BLOCK)
        a, b, c, d = (builder.load(address, align=4) for address in addresses)
        top, bottom = _shuffle(builder, a, b, range(8)), _shuffle(builder, c, d, range(8))
        return _shuffle(builder, top, bottom, range(LANES))

    return (_vector(array, types.intp, types.intp), generate) if _is_flat(array) else None


@intrinsic
def _store_block(_: Any, array: Any, offset: Any, stride: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        addresses = _row_addresses(context, builder, array, values, _BLOCK_ROW, BLOCK)
        for k, address in enumerate(addresses):
            row = _shuffle(builder, values[3], values[3], range(k * BLOCK, (k + 1) * BLOCK))
            builder.store(row, address, align=4)

    signature = types.void(array, types.intp, types.intp, _vector)
    return (signature, generate) if _is_flat(array) else None


@inlined
def read_block(image: Any, corner: tuple[int, int]) -> Any:
    """The square of pixels from (x, y) on, row by row. Beyond the right or the bottom it is 0."""
    (x, y), (height, width) = corner, image.shape
    if x + BLOCK <= width and y + BLOCK <= height:
        return _load_block(image, y * width + x, width)
    lanes = local_vectors(1)
    for lane in range(LANES):
        row, column = y + lane // BLOCK, x + lane % BLOCK
        lanes[lane] = image[row, column] if row < height and column < width else 0
    return get(lanes, 0)


@inlined
def write_block(image: Any, corner: tuple[int, int], value: Any) -> None:
    (x, y), (height, width) = corner, image.shape
    if x + BLOCK <= width and y + BLOCK <= height:
        _store_block(image, y * width + x, width, value)
        return
    lanes = local_vectors(1)
    put(lanes, 0, value)
    for row in range(min(BLOCK, height - y)):
        for column in range(min(BLOCK, width - x)):
            image[y + row, x + column] = lanes[row * BLOCK + column]


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTS(list(range(LANES))), _spread(builder, count))


@intrinsic
def load_first(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """Like `load`, but lanes from `count` on are 0 and their memory is not touched."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        operands = address, _ALIGNMENT, _first_lanes(builder, values[2]), _FLOATS([0.0] * LANES)
        return _call(builder, "llvm.masked.load.v16f32.p0", _FLOATS, *operands)

    return (_vector(array, types.intp, types.int32), generate) if _is_flat(array) else None


@intrinsic
def store_first(_: Any, array: Any, offset: Any, count: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        operands = values[3], address, _ALIGNMENT, _first_lanes(builder, values[2])
        _call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), *operands)

    signature = types.void(array, types.intp, types.int32, _vector)
    return (signature, generate) if _is_flat(array) else None


@intrinsic
def lane_sums(_: Any, array: Any) -> Any:
    """A vector whose lane i is the sum of the array's vector i: 15 additions instead of 64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        layout = values[0], *(context.get_constant(types.intp, n) for n in (0, LANES))
        addresses = _row_addresses(context, builder, array, layout, _FLOATS, LANES)
        vectors = [builder.load(address, align=4) for address in addresses]
        while len(vectors) > 1:
            vectors = [
                builder.fadd(
                    _shuffle(builder, first, second, range(0, 2 * LANES, 2)),
                    _shuffle(builder, first, second, range(1, 2 * LANES, 2)),
                    flags=_FAST,
                )
                for first, second in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        return vectors[0]

    return (_vector(array), generate) if _is_flat(array) else None


@inlined
def rows_to_lanes(table: Any, first: int, columns: int, lanes: Any) -> None:
    """Make vectors of the first columns of 16 rows. Past the table's end, its last row repeats."""
    for lane in range(LANES):
        row = numba.uintp(min(first + lane, len(table) - 1))
        for column in range(columns):
            lanes[numba.uintp(column * LANES + lane)] = table[row, numba.uintp(column)]


@inlined
def lanes_to_rows(lanes: Any, table: Any, first: int) -> None:
    for lane in range(min(LANES, len(table) - first)):
        row = numba.uintp(first + lane)
        for column in range(table.shape[1]):
            table[row, numba.uintp(column)] = lanes[numba.uintp(column * LANES + lane)]
