"""Each vector operation against numpy."""

import numba
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from planargs.simd import memory, triples, vector
from planargs.simd.memory import get, put
from planargs.simd.threads import claimed, on_all_cores, using_cores


def random_floats(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def test_arithmetic_masks_and_reductions():
    @numba.njit
    def work(values, out):
        a, b = get(values, 0), get(values, 1)
        put(out, 0, (2.0 * a - b) / (1.0 + vector.sqrt(vector.absolute(b))))
        put(out, 1, vector.select((a < b) & (a >= -0.5), a, 7))
        put(out, 2, vector.maximum(a, b) * vector.minimum(a, 0.1) + vector.lane_numbers())
        put(out, 3, vector.truncate(5.0 * a))
        bits = vector.lane_bits(a < 0.0)
        return vector.lane_sum(a), vector.lane_min(a), bits, vector.lowest_bit(bits)

    (a, b), out = random_floats(2, 16), np.empty((4, 16), np.float32)
    total, least, bits, lowest = work(np.stack([a, b]), out)
    expected = [
        (2 * a - b) / (1 + np.sqrt(np.abs(b))),
        np.where((a < b) & (a >= -0.5), a, 7),
        np.maximum(a, b) * np.minimum(a, 0.1) + np.arange(16),
        np.trunc(5 * a),
    ]
    assert_allclose(out, expected, rtol=1e-5)
    assert_allclose([total, least], [a.sum(), a.min()], rtol=1e-5)
    assert bits == (1 << np.flatnonzero(a < 0)).sum()
    assert lowest == np.argmax(a < 0)


def test_exponentials_are_accurate_and_stay_finite():
    @numba.njit(fastmath=True)
    def work(powers, twos, naturals):
        for k in range(len(powers) // 16):
            put(twos, k, vector.exp2(get(powers, k)))
            put(naturals, k, vector.exp(get(powers, k)))

    powers = np.linspace(-125, 127, 16_000, dtype=np.float32)
    twos, naturals = np.empty_like(powers), np.empty_like(powers)
    work(powers, twos, naturals)
    assert_allclose(twos, np.exp2(powers.astype(float)), rtol=3e-7)
    usual = np.abs(powers) < 20
    assert_allclose(naturals[usual], np.exp(powers[usual].astype(float)), rtol=3e-6)
    assert np.isfinite(naturals).all() and (naturals > 0).all()


def test_blocks_and_part_vectors_touch_only_their_own_memory():
    @numba.njit
    def work(image, copy, line):
        memory.write_block(copy, (0, 0), memory.read_block(image, (4, 3)))
        memory.write_block(copy, (5, 4), memory.read_block(image, (2, 1)))
        memory.store_first(line, 1, 5, memory.load_first(image, 0, 3))
        memory.store_first(line, 0, -2, vector.broadcast(9.0))

    image, copy, line = random_floats(6, 7), np.zeros((6, 7), np.float32), np.ones(20, np.float32)
    work(image, copy, line)
    assert_array_equal(copy[:4], np.pad(image[3:, 4:], ((0, 1), (0, 4))))
    assert_array_equal(copy[4:], np.pad(image[1:3, 2:4], ((0, 0), (5, 0))))
    assert_array_equal(line, [1, *image[0, :3], 0, 0, *[1] * 14])


def test_lane_sums_and_transposes():
    @numba.njit
    def work(table, sums, copy):
        lanes = memory.local_vectors(16)
        memory.rows_to_lanes(table, 2, 16, lanes)
        put(sums, 0, memory.lane_sums(lanes))
        memory.lanes_to_rows(lanes, copy, 2)

    table, sums, copy = random_floats(13, 16), np.empty(16, np.float32), np.zeros((13, 16), "f")
    work(table, sums, copy)
    assert_allclose(sums, table[2:].sum(axis=0) + 5 * table[-1], atol=1e-5)
    assert_array_equal(copy, np.pad(table[2:], ((2, 0), (0, 0))))


def test_triples():
    @numba.njit
    def work(values, out):
        a, b = triples.get_triple(values, 0), triples.get_triple(values, 3)
        rows = a, b, triples.cross(a, b)
        triples.put_triple(out, 0, triples.turn(rows, triples.turn_back(rows, a)))

    values, out = random_floats(2, 3, 16), np.empty((3, 16), np.float32)
    work(values, out)
    a, b = values.transpose(0, 2, 1)
    rows = np.stack([a, b, np.cross(a, b)], axis=1)
    assert_allclose(out.T, (rows @ rows.mT @ a[..., None])[..., 0], rtol=1e-4, atol=1e-4)


def test_threads_claim_every_job_exactly_once():
    @numba.njit(nogil=True)
    def work(queue, visits):
        for job in claimed(queue, len(visits), 3):
            visits[job] += 1

    for cores in 1, 4:
        visits = np.zeros(1_000_001, np.int64)
        with using_cores(cores):
            on_all_cores(work, visits)
        assert_array_equal(visits, np.arange(len(visits)) % 3 == 0)
