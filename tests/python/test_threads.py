"""prange, atomics and locks. The tests of races run again with several numbers of threads."""

import math
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import assert_close, assert_differentiates, assert_fails_at, assert_like_python, rand
from processes import Project
from test_process import output_of

import adjoin
from adjoin import Active, Const, Duplicated, atomic_add, atomic_max, atomic_min, prange

LOCK = threading.Lock()
TOTAL = 0.0


# Parallel loops.


def reductions_in_every_spelling(x):
    a, b, c, p, q, high, low, peak, count = 0, 1.0, 0.5, 1, 2.0, -math.inf, 9, 0.0, 0
    for i in prange(len(x)):
        a = x[i] * x[i] + a - 0.5
        b, p = b - x[i], p * (1.0 + 0.3 * x[i])
        q /= 2.0 + x[i]
        c = c + x[i] if x[i] > 0.2 else c
        high = max(high, x[i], 0.5 * x[i - 1])
        low = x[i] if x[i] < low else low
        if abs(x[i]) > peak:
            peak = abs(x[i])
        if x[i] < 0.0:
            continue
        count += 1
    return a * b + c * p + q * high + low * peak / count


def nested_loops_with_steps(a, scale):
    total = 0
    for i in prange(a.shape[0] - 1, -1, -2):
        row = 1.0
        for j in prange(1, a.shape[1], 2):
            row += math.sin(scale * a[i, j])
            total -= a[i, j - 1]
        total += row * row
    return total


def last_values_and_else(x):
    i = last = -1
    for i in prange(len(x)):
        for j in range(2):
            inner = x[i] * x[j]
        last = (inner, i)
    else:
        scale = 2.0
    return scale * last[0] * last[1] * i


def handlers_in_the_body(x):
    total = 0.0
    for i in prange(len(x)):
        try:
            total += x[i]
            total += math.log(x[i]) * x[i + 2]
        except ValueError:
            total -= x[i] ** 2
        except IndexError:
            continue
        finally:
            total += 0.5 * x[0]
    return total


def trapezoid(f):
    return 0.5 * (f(0.0) + f(1.0))


def closures_and_lists_of_one_iteration(x):
    out, rows = [0.0] * len(x), [[] for _ in x]
    for i in prange(len(x)):
        weight = x[i - 1]
        terms = [x[j] * weight for j in range(i)]
        rows[i].append(sum(terms))
        out[i] = trapezoid(lambda t: math.cos(t * x[i]) * weight)
    return sum(out[i] * rows[i][0] for i in prange(len(x)))


def reduction_into_a_nonlocal(x):
    total = 1.0

    def add_all():
        nonlocal total
        for i in prange(len(x)):
            total += x[i] ** 3

    add_all()
    add_all()
    return total**2


def stencil_in_time(u, rate):
    new = u.copy()
    for _ in range(3):
        for i in prange(1, len(u) - 1):
            new[i] = u[i] + rate * math.tanh(u[i - 1] - 2.0 * u[i] + u[i + 1])
        u, new = new, u
    return u[3] * u[4] + u[1]


def single_precision(x):
    total, top = 0.0, 0
    for i in prange(len(x)):
        total += x[i] * x[i]
        top = np.maximum(top, x[i])
    return total * top


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (reductions_in_every_spelling, (rand(23),)),
        (nested_loops_with_steps, (rand(5, 6), 0.7)),
        (last_values_and_else, (rand(9),)),
        (handlers_in_the_body, (rand(12),)),
        (closures_and_lists_of_one_iteration, (rand(7),)),
        (reduction_into_a_nonlocal, (rand(8),)),
        (stencil_in_time, (rand(20), 0.3)),
        (single_precision, (rand(10, dtype=np.float32),)),
    ],
)
def test_parallel_loops_are_differentiated(function, args):
    assert_differentiates(function, *args)


def test_a_loop_has_ranges_indices_and_keeps_its_last():
    def visit(start, stop, step):
        seen, k, total = np.zeros(41, np.int64), None, start
        for k in prange(start, stop, step):
            seen[k + 20] += 1
            total += k
        return seen, k, total

    for bounds in [(0, 9, 1), (3, 3, 1), (5, -7, -3), (-4, 20, 5), (9, 0, 2), (0, 5, 0)]:
        assert_like_python(visit, *bounds)


def test_reductions_of_integers_and_bools_have_pythons_types():
    def summary(a):
        total, bits, least, most, some, every, positive = 0, 0, 10**12, a[0], False, True, 0
        for i in prange(len(a)):
            total += a[i] // 8
            bits ^= a[i]
            least = min(least, a[i])
            most = max(a[i], most)
            some = some or a[i] == 7
            every &= a[i] > 3
            positive += a[i] > 0
        return total, bits, int(least), most, bool(some), every, positive

    for dtype in (np.int32, np.uint8, np.int64):
        assert_like_python(summary, np.array([200, 7, 0, 131, 5], dtype))


def test_an_int_reduction_that_overflows_raises():
    def totals(n, step):
        total, product = 0, 1
        for i in prange(1, n):
            total += step
            product *= i
        return total, product

    assert adjoin.jit(totals)(21, 2**58) == (20 * 2**58, math.factorial(20))
    for args in [(22, 1), (300, 1), (5, 2**61), (6, -(2**61))]:
        with pytest.raises(OverflowError):
            adjoin.jit(totals)(*args)


def test_a_reduction_keeps_its_first_value_and_nans_as_python_does():
    def extremes(x, start):
        ours, numpys, total = -1.0, -1.0, start
        for i in prange(len(x)):
            ours = max(ours, x[i])
            numpys = np.maximum(numpys, x[i])
            total += x[i]
        return ours, numpys, total, isinstance(total, int)

    for x in (np.array([0.5, np.nan, 2.0]), np.zeros(0), rand(5)):
        assert_like_python(extremes, x, 3)


def carries(x):
    previous, out = 0.0, np.zeros(len(x))
    for i in prange(len(x)):
        out[i] = previous  # fails
        previous = x[i]
    return out[1]


def reads_the_running_sum(x):
    total, out = 0.0, np.zeros(len(x))
    for i in prange(len(x)):
        total += x[i]
        out[i] = total  # fails
    return out[1]


def mixes_operations(x):
    s = 0.0
    for i in prange(len(x)):
        s = s * x[i] + 1.0  # fails
    return s


def subtracts_the_sum(x):
    s = 0.0
    for i in prange(len(x)):
        s = x[i] - s  # fails
    return s


def finds_the_place(x):
    best, where = -9.0, 0
    for i in prange(len(x)):
        if x[i] > best:  # fails
            best, where = x[i], i
    return x[where]


def assigns_sometimes(x):
    found = 0.0
    for i in prange(len(x)):
        if i == 2:
            found = x[i]
    return found  # fails


def breaks(x):
    for i in prange(len(x)):
        if i == 3:
            break  # fails
    return x[0]


def returns(x):
    for i in prange(len(x)):
        with LOCK:
            return x[i]  # fails
    return 0.0


def push(items, value):
    items.append(value)  # fails


def appends(x):
    items = []
    for i in prange(len(x)):
        push(items, x[i])
    return sum(items)


def appends_in_a_nested_loop(x):
    for _ in prange(2):
        items = []
        for j in prange(len(x)):
            items.append(x[j])  # fails
    return items[0]


def pops(x):
    items = [1.0] * 20
    for _ in prange(len(x)):
        items.pop()  # fails
    return x[0]


def inserts(x):
    table = {}
    for i in prange(2):
        table["a" if i else "b"] = x[i]  # fails
    return table["a"]


def assigns_through_a_closure(x):
    total = 0.0

    def add(value):
        nonlocal total
        total += value  # fails

    for i in prange(len(x)):
        add(x[i])
    return total


def shares_its_index(x):
    total = 0.0
    term = lambda: x[i]
    for i in prange(len(x)):  # fails
        total += term()
    return total


def assigns_a_global(x):
    global TOTAL
    for i in prange(len(x)):
        TOTAL += x[i]  # fails
    return TOTAL


def collects(x):
    return sum([x[i] for i in prange(len(x))])  # fails


def searches(x):
    return x[0] * any(x[i] > 0 for i in prange(len(x)))  # fails


def enumerates(x):
    for k, i in enumerate(prange(len(x))):  # fails
        x[i] = k
    return x[0]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (carries, "`previous`"),
        (reads_the_running_sum, "`total`"),
        (mixes_operations, "`s`"),
        (subtracts_the_sum, "`s`"),
        (finds_the_place, "`best`"),
        (assigns_sometimes, "`found`"),
        (breaks, "`break`"),
        (returns, "`return`"),
        (appends, "one list"),
        (appends_in_a_nested_loop, "one list"),
        (pops, "one list"),
        (inserts, "one dict"),
        (assigns_through_a_closure, "closure"),
        (shares_its_index, "closure"),
        (assigns_a_global, "global"),
        (collects, "use of a prange"),
        (searches, "use of a prange"),
        (enumerates, "use of a prange"),
    ],
)
def test_what_iterations_cannot_share_is_refused_at_its_line(function, words):
    where = push if function is appends else function
    call = lambda: adjoin.grad(function)(rand(9))
    assert_fails_at(adjoin.UnsupportedError, where, call, match=words)
    assert not LOCK.locked()


def test_a_handler_around_the_loop_catches_one_iterations_error():
    def guarded(x, index):
        total, out = x[0], np.zeros(len(index))
        try:
            for i in prange(len(index)):
                out[i] = x[index[i]]
                total += out[i]
        except IndexError:
            return 3.0 * total
        return total

    gradient = adjoin.grad(guarded)
    assert_close(gradient(rand(2), np.array([0, 1, 1])), np.array([2.0, 2.0]))
    assert_close(gradient(rand(2), np.array([0, 5, 1])), np.array([3.0, 0.0]))


# Atomics.


def three_atomics(a, index, value):
    return atomic_add(a, index, value), atomic_max(a, -1, value), atomic_min(a, (1,), value)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"])
def test_atomics_give_the_old_value_in_every_dtype(dtype):
    kind = np.dtype(dtype).type
    top = kind(100) if dtype[0] == "f" else kind(np.iinfo(dtype).max)
    wrapped = np.add(top, kind(5))
    for run in (three_atomics, adjoin.jit(three_atomics)):
        a = np.array([top, top, 2], dtype)
        assert_close(run(a, -3, 5), (top, kind(2), top))
        assert_close(a, np.array([wrapped, 5, 5], dtype))
        a = np.array([0, 3, top], dtype)
        assert_close(run(a, 0, 5), (kind(0), top, kind(3)))
        assert_close(a, np.array([5, 3, top], dtype))


@pytest.mark.parametrize(
    ("error", "args"),
    [
        (IndexError, (np.zeros(2), 2, 1.0)),
        (IndexError, (np.zeros(2), -3, 1.0)),
        (IndexError, (np.zeros((2, 2)), 0, 1.0)),
        (IndexError, (np.zeros(2), 0.0, 1.0)),
        (IndexError, (np.zeros(2), slice(1), 1.0)),
        (TypeError, (np.zeros(2, np.int64), 0, 1.5)),
        (TypeError, (np.zeros(2), 0, None)),
        (TypeError, (np.zeros(2, bool), 0, True)),
        (TypeError, ([0.0, 0.0], 0, 1.0)),
        (OverflowError, (np.zeros(2, np.uint8), 0, -1)),
        (ValueError, (np.broadcast_to(0.0, 2), 0, 1.0)),
    ],
)
def test_a_bad_atomic_fails_alike_when_compiled(error, args):
    for run in (three_atomics, adjoin.jit(three_atomics)):
        with pytest.raises(error):
            run(*args)


def test_old_values_carry_derivatives():
    def shuffle(cells, x, single):
        a = atomic_add(cells, (-1, 0), x[0] * x[1])
        b = atomic_max(cells.T, (0, 1), a * x[2] + 3.0)
        c = atomic_min(array=cells[0], index=1, value=b * x[0] + 5.0)
        d = atomic_add(single, (), c * b)
        return a * b + c * d + cells[1, 0] * cells[0, 1] * single[()]

    assert_differentiates(shuffle, rand(2, 2), rand(3), np.array(0.3))


def test_races_on_atomics_lose_nothing():
    def scatter(x, group):
        sums, highs, counts = np.zeros(3), np.full(3, -9.0), np.zeros(3, np.uint32)
        for i in prange(len(x)):
            atomic_add(sums, group[i], x[i] * x[i])
            atomic_max(highs, group[i], x[i])
            atomic_add(counts, group[i], 1)
        return sum(sums[g] * highs[g] / counts[g] for g in range(3))

    x, group = rand(30_000), np.arange(30_000) % 3
    rows = x.reshape(-1, 3)
    want = 2 * rows * rows.max(0) + (rows == rows.max(0)) * (rows**2).sum(0)
    assert_close(adjoin.grad(scatter)(x, group), want.ravel() / len(rows))
    assert_close(adjoin.jvp(scatter, (x, group), (x, None))[1], want.ravel() @ x / len(rows))


def test_races_between_plain_and_compiled_atomics_lose_nothing():
    def count(cell, n):
        for _ in prange(n):
            atomic_add(cell, 0, 1.0)

    cell, compiled = np.zeros(1), adjoin.jit(count)
    compiled(cell, 0)
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(count, cell, 3000) for _ in range(2)]
        runs.append(pool.submit(compiled, cell, 1_000_000))
        for run in runs:
            run.result()
    assert cell[0] == 1_006_000


# Locks.


class Ledger:
    def __init__(self):
        self.lock = threading.RLock()
        self.total, self.entries = 0.5, 0

    def add(self, value):
        with self.lock:
            self.entries += 1
            if value < 0:
                return
            with self.lock as held:
                self.total += value * held


def lock_in_an_object(x, ledger):
    for i in prange(len(x)):
        ledger.add(x[i] * x[i - 1])
    return ledger.total**2 / ledger.entries


def locks_made_in_the_call(x):
    ledger, lock, items = Ledger(), threading.Lock(), []
    for i in prange(len(x)):
        with lock, LOCK:
            items.append(math.sin(x[i]))
            if not lock.acquire(blocking=False):
                ledger.add(x[i])
    return ledger.total * sum(items)


def a_lock_for_each_bin(x, locks):
    bins, calls = np.zeros(len(locks)), 0

    def put(k, value):
        nonlocal calls
        locks[k].acquire()
        try:
            bins[k] += math.sqrt(value)
        finally:
            locks[k].release()
        with LOCK:
            calls += 1

    for i in prange(len(x)):
        try:
            put(i % len(locks), x[i])
        except ValueError:
            with locks[0]:
                bins[0] += x[i] ** 2
    return bins[0] * bins[1] + bins[2] / calls


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (lock_in_an_object, (rand(14), Ledger())),
        (locks_made_in_the_call, (rand(11),)),
        (a_lock_for_each_bin, (rand(15), [threading.Lock() for _ in range(3)])),
    ],
)
def test_races_for_locks_are_differentiated(function, args):
    assert_differentiates(function, *args)


def under_a_lock(x, y, order, lock):
    state, turn = np.zeros(1), np.zeros(1, np.int64)
    for i in prange(len(x)):
        with lock:
            state[0] = state[0] * x[i] + y[i]
            order[turn[0]] = i
            turn[0] += 1
    return state[0]


def under_its_own_lock(x, y, order, _):
    return under_a_lock(x, y, order, threading.Lock())


def under_a_spin_lock(x, y, order, _):
    state, turn, flag = np.zeros(1), np.zeros(1, np.int64), np.zeros(1, np.int32)
    for i in prange(len(x)):
        while atomic_max(flag, 0, 1):
            pass
        state[0] = state[0] * x[i] + y[i]
        order[turn[0]] = i
        turn[0] += 1
        atomic_min(flag, 0, 0)
    return state[0]


def replay(x, y, order):
    """The value and the gradients, had the sections run in this order."""
    assert sorted(order) == list(range(len(x)))
    state, weight, before, dy = 0.0, 1.0, np.empty(len(x)), np.empty(len(x))
    for i in order:
        before[i], state = state, state * x[i] + y[i]
    for i in order[::-1]:
        dy[i], weight = weight, weight * x[i]
    return state, (dy * before, dy)


@pytest.mark.parametrize("chain", [under_a_lock, under_its_own_lock, under_a_spin_lock])
def test_races_that_do_not_commute_give_the_gradient_of_the_order_that_ran(chain):
    x, y, order = rand(1500, low=0.99, high=1.01), rand(1500), np.zeros(1500, np.int64)
    args = x, y, order, threading.Lock()
    for _ in range(3):
        assert_close(adjoin.value_and_grad(chain, (0, 1))(*args), replay(x, y, order))

        value, pullback = adjoin.vjp(chain, *args)
        assert_close((value, pullback(1.0, retain=True)[:2]), replay(x, y, order))
        assert_close((value, pullback(1.0)[:2]), replay(x, y, order))

        tangent = adjoin.jvp(chain, args, (y, x, None, None))[1]
        dx, dy = replay(x, y, order)[1]
        assert_close(tangent, dx @ y + dy @ x)


def add_up(cell, lock, n):
    for _ in prange(n):
        with lock:
            cell[0] += 1.0


@pytest.mark.parametrize("make", [threading.Lock, threading.RLock])
def test_races_with_python_threads_are_excluded(make):
    """The Python thread keeps the GIL busy too, which must not make each section wait for it."""
    cell, lock, done = np.zeros(1), make(), threading.Event()

    def meddle():
        count = 0
        while not done.is_set() or not count:
            with lock:
                seen = cell[0]
                sum(range(200))
                cell[0] = seen + 1.0
            sum(range(200))
            count += 1
        return count

    adjoin.jit(add_up)(cell, lock, 0)
    with ThreadPoolExecutor(2) as pool:
        meddler, other = pool.submit(meddle), pool.submit(adjoin.jit(add_up), cell, lock, 50_000)
        try:
            adjoin.jit(add_up)(cell, lock, 50_000)
            other.result()
        finally:
            done.set()
    assert cell[0] == 100_000 + meddler.result()
    assert repr(lock).startswith("<unlocked")


def test_races_under_an_rlock_that_the_caller_owns_still_exclude_each_other():
    cell, lock = np.zeros(1), threading.RLock()
    with lock:
        adjoin.jit(add_up)(cell, lock, 100_000)
        assert "count=1 " in repr(lock)
    assert cell[0] == 100_000


def test_races_to_fail_give_one_error_a_free_lock_and_a_clean_shadow():
    def picks(x, index, lock):
        total = np.zeros(1)
        for k in prange(len(index)):
            lock.acquire()
            total[0] += x[index[k]] ** 2  # fails
            lock.release()
        return total[0]

    x, dx, lock = rand(2), np.ones(2), threading.RLock()
    args = Duplicated(x, dx), Const(np.arange(500) % 3), Const(lock)
    assert_fails_at(
        IndexError, picks, lambda: adjoin.autodiff(adjoin.Reverse, picks, Active, *args)
    )
    assert repr(lock).startswith("<unlocked")
    assert_close(dx, np.ones(2))


def test_races_of_shared_reads_from_many_python_threads():
    def lookups(table, index):
        return sum(table[index[k]] ** 2 for k in prange(len(index)))

    index, tables = np.arange(40_000) % 5, [rand(5) + k for k in range(16)]
    with ThreadPoolExecutor(16) as pool:
        pullbacks = pool.map(lambda table: adjoin.vjp(lookups, table, index)[1], tables)
        got = list(pool.map(lambda pullback: pullback(1.0)[0], pullbacks))
    assert_close(got, [16_000 * table for table in tables])


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_with_other_numbers_of_threads(threads, tmp_path_factory):
    cache = tmp_path_factory.getbasetemp() / "threads-cache"
    settings = {"ADJOIN_NUM_THREADS": threads, "ADJOIN_CACHE": "on", "ADJOIN_CACHE_DIR": cache}
    command = [sys.executable, "-m", "pytest", "-qx", "--noconftest", "-pno:cacheprovider"]
    done = subprocess.run(
        [*command, "-kraces", __file__],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout


def test_every_way_out_of_a_with_releases_the_lock():
    def step(x, i, lock):
        with lock:
            if i == 4:
                return 2.0 * x[i]
            return x[i] * x[2 * i]

    def leaves(x, lock):
        total = 0.0
        for i in range(9):
            with lock:
                if i == 1:
                    continue
                if i == 6:
                    break
            total += step(x, i, lock)
        with lock:
            return total

    def catches(x, lock):
        total = step(x, 0, lock)
        try:
            return leaves(x, lock)
        except IndexError:
            return total * step(x, 1, lock)

    for x in (rand(11), rand(5)):
        assert_like_python(leaves, x, threading.Lock())
        assert_like_python(catches, x, threading.Lock())


def test_trying_a_lock_sees_who_holds_it():
    def attempt(lock):
        first = lock.acquire(False)
        second = lock.acquire(blocking=False)
        for _ in range(first + second):
            lock.release()
        return first, second

    assert_like_python(attempt, threading.Lock())
    assert_like_python(attempt, threading.RLock())
    for lock in (threading.Lock(), threading.RLock()):
        with lock, ThreadPoolExecutor(1) as pool:
            assert pool.submit(adjoin.jit(attempt), lock).result() == (False, False)


def test_a_misused_lock_is_an_error_and_not_a_hang():
    def twice(lock):
        with lock:
            with lock:  # fails
                pass

    def unheld(lock):
        lock.release()  # fails

    lock = threading.Lock()
    assert_fails_at(RuntimeError, twice, lambda: adjoin.jit(twice)(lock), match="RLock")
    assert_fails_at(RuntimeError, twice, adjoin.jit(lambda: twice(threading.Lock())), match="RLock")
    assert_fails_at(RuntimeError, unheld, lambda: adjoin.jit(unheld)(lock), match="not acquired")
    assert not lock.locked()


def test_a_lock_has_no_gradient_and_its_zero_is_itself():
    ledger = Ledger()
    assert adjoin.make_zero(ledger).lock is ledger.lock
    shadow, x, dx = adjoin.make_zero(ledger), np.array([2.0, 3.0]), np.zeros(2)
    marked = Duplicated(x, dx), Duplicated(ledger, shadow)
    adjoin.autodiff(adjoin.Reverse, lock_in_an_object, Active, *marked)
    assert_close((dx, shadow.total), (np.array([75.0, 50.0]), 12.5))
    assert adjoin.grad(lock_in_an_object, 1)(x, ledger).lock is None


# The process.

SPIN = """
        def spin_all(flag, lock):
            for i in adjoin.prange(64):
                flag[0] = 1
                while i >= 0:
                    with lock:
                        pass
                    spin(-1.0, flag)

        def spin_late(flag, lock):
            for i in adjoin.prange(64):
                spin(i - 62.5, flag)
"""


def test_ctrl_c_stops_tasks_that_run_or_wait_for_a_lock():
    script = """
        def interrupt():
            wait_for(flag)
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        for function, held in ((spin_late, False), (spin_all, False), (spin_all, True)):
            flag[0], lock = 0, threading.Lock()
            if held:
                lock.acquire()
            threading.Thread(target=interrupt).start()
            try:
                adjoin.jit(function)(flag, lock)
            except KeyboardInterrupt:
                print(lock.locked())
    """
    assert output_of(SPIN + script) == ["False", "False", "True"]


def test_the_interpreter_exits_while_a_daemons_tasks_take_a_lock():
    script = """
        arguments = flag, threading.RLock()
        threading.Thread(target=adjoin.jit(spin_all), args=arguments, daemon=True).start()
        wait_for(flag)
        print("done")
    """
    assert output_of(SPIN + script) == ["done"]


def test_forked_workers_run_parallel_loops_after_their_parent():
    script = """
        import multiprocessing

        def cubes(x, lock):
            total = np.zeros(1)
            for i in adjoin.prange(len(x)):
                with lock:
                    total[0] += x[i] ** 3
            return total[0]

        def slope(k):
            return adjoin.grad(cubes)(np.full(1000, float(k)), threading.Lock()).mean()

        print(slope(1))
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map(slope, [2, 3]), slope(4))
    """
    assert output_of(script) == ["3.0", "12.0", "27.0", "48.0"]


def test_a_warm_start_and_a_bundle_keep_locks_and_parallel_loops(tmp_path):
    project = Project(tmp_path)
    project.write(
        "model",
        """
        import threading
        from adjoin import atomic_add, prange

        LOCK = threading.Lock()

        class Log:
            def __init__(self):
                self.lock, self.items = threading.RLock(), [0.0]

        def f(x, log, count):
            total, own = 0.0, Log()
            for i in prange(len(x)):
                total += (lambda: x[i] ** 2)()
                atomic_add(count, 0, 1)
                with LOCK, log.lock, own.lock:
                    log.items.append(float(x[i]))
            return total + sum(log.items)
        """,
    )
    start = "import model; args = np.array([1.0, 2.0]), model.Log(), np.zeros(1, int)\n"
    call = "report(gradient=adjoin.grad(model.f)(*args).tolist())"
    project.run(
        start + "adjoin.precompile({'f': (adjoin.grad(model.f), args)}, 'app.bundle'); report()"
    )
    warm = project.run(start + call)
    shipped = project.run(
        start + "kept = adjoin.load_bundle('app.bundle')\n" + call, ADJOIN_CACHE="off"
    )
    for run in (warm, shipped):
        assert (run["gradient"], run["lowered"], run["compiled"]) == ([3.0, 5.0], 0, 0)
