"""Points in space as tuples of three vectors, and matrices as tuples of three such rows."""

from typing import Any

from planargs.simd.compiler import inlined
from planargs.simd.memory import get, put


@inlined
def get_triple(vectors: Any, index: int) -> Any:
    return get(vectors, index), get(vectors, index + 1), get(vectors, index + 2)


@inlined
def put_triple(vectors: Any, index: int, value: Any) -> None:
    put(vectors, index, value[0])
    put(vectors, index + 1, value[1])
    put(vectors, index + 2, value[2])


@inlined
def add(a: Any, b: Any) -> Any:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def scale(a: Any, factor: Any) -> Any:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Any, b: Any) -> Any:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def turn(rows: Any, a: Any) -> Any:
    """The matrix times the point."""
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@inlined
def turn_back(rows: Any, a: Any) -> Any:
    """The matrix's transpose times the point."""
    return add(add(scale(rows[0], a[0]), scale(rows[1], a[1])), scale(rows[2], a[2]))
