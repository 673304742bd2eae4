"""Threads, signals, forks and the end of the interpreter."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from oracle import assert_close

import adjoin

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import adjoin

def spin(x, flag):
    flag[0] = 1
    while x > 0.0:
        x = 0.5 * x + 1.0
    return x

def wait_for(flag):
    while not flag[0]:
        time.sleep(0.01)

flag = np.zeros(1)
"""


def output_of(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_threads_compile_and_run_at_once():
    def cubes(items):
        return sum(item[0] ** 3 for item in items)

    gradient = adjoin.grad(cubes)
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda k: gradient([np.array([float(k)])])[0][0], range(40)))
    assert_close(got, [3.0 * k * k for k in range(40)])


def test_ctrl_c_stops_a_loop_that_runs_without_the_gil():
    script = """
        def interrupt():
            wait_for(flag)
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        try:
            adjoin.jit(spin)(1.0, flag)
        except KeyboardInterrupt:
            print("interrupted", adjoin.grad(spin)(-1.0, flag))
    """
    assert output_of(script) == ["interrupted", "1.0"]


def test_a_forked_child_runs_old_code_and_compiles_new():
    script = """
        square = adjoin.grad(lambda x: x * x)
        square(1.0)
        if os.fork() == 0:
            print(square(2.0), adjoin.grad(lambda x: x**3)(2.0), flush=True)
            os._exit(0)
        print(os.wait()[1], square(3.0))
    """
    assert output_of(script) == ["4.0", "12.0", "0", "6.0"]


def test_the_interpreter_exits_with_a_tape_alive_and_a_daemon_running():
    script = """
        kept = adjoin.vjp(lambda x: [x.copy()], np.ones(3))
        threading.Thread(target=adjoin.jit(spin), args=(1.0, flag), daemon=True).start()
        wait_for(flag)
        print("done")
    """
    assert output_of(script) == ["done"]
