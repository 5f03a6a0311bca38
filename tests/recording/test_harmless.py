"""The traced program comes first."""

import signal
from pathlib import Path

import pytest

import tracetui
from tests.recording.support import events_in, parents, python, run
from tracetui import Tracer


def test_recording_needs_only_the_standard_library(path):
    script = """
        import sys
        sys.path.insert(0, sys.argv[2])
        from tracetui import Tracer
        with Tracer(sys.argv[1]).span("model", "plan", messages=[{"role": "user", "content": "Hello"}]):
            pass
    """
    executable, *rest = python(script, path, Path(tracetui.__file__).parents[1])
    assert run([executable, "-S", "-I", *rest]).stderr == ""
    assert len(events_in(path)) == 2


def test_no_time_limit_is_swallowed(path):
    script = """
        import signal, sys
        from contextlib import suppress
        from tracetui import Tracer

        def expire(*_):
            global is_late
            is_late = True
            raise TimeoutError

        def work():
            while not is_late:
                with suppress(KeyError), tracer.span("tool", "step", args={"n": [1, object()]}):
                    raise KeyError

        tracer, swallowed = Tracer(sys.argv[1]), 0
        signal.signal(signal.SIGALRM, expire)
        with tracer.span("run", "agent"):
            for _ in range(200):
                is_late = False
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.001)
                    work()
                    swallowed += 1
                except TimeoutError:
                    pass
        print(swallowed)
    """
    done = run(python(script, path))
    assert (done.stdout, done.stderr) == ("0\n", "")


def test_a_signal_during_a_repr_is_the_programs(tracer):
    class Slow:
        def __repr__(self):
            signal.raise_signal(signal.SIGUSR1)

    def expire(number, frame):
        raise TimeoutError

    before = signal.signal(signal.SIGUSR1, expire)
    try:
        with pytest.raises(TimeoutError), tracer.span("tool", "step", value=[Slow()]):
            pass
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_values_that_refer_to_each_other_stay_small_and_shared_ones_whole(path):
    nodes = [{"name": number} for number in range(12)]
    for node in nodes:
        node["peers"] = list(nodes)
    shared = [{"role": "user"}] * 5000
    with Tracer(path, content=True).span("tool", "walk", graph=nodes, shared=shared):
        pass
    assert path.stat().st_size < 500_000
    assert events_in(path)[0]["metadata"]["shared"] == shared


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_reused_pool_files_no_span_under_a_finished_run(path, tmp_path, method):
    (script := tmp_path / "agent.py").write_text(f"""
import multiprocessing
from tracetui import Tracer

tracer = Tracer({str(path)!r})

def work(name):
    with tracer.span("tool", name):
        pass

if __name__ == "__main__":
    with tracer.span("run", "first"):
        pool = multiprocessing.get_context({method!r}).Pool(1)
        pool.map(work, ["early"])
    with tracer.span("run", "second"):
        pool.map(work, ["unbound"])
        pool.map(tracer.bind(work), ["bound"])
    pool.terminate()
""")
    assert run([python("")[0], script]).returncode == 0
    early = "first" if method == "fork" else None
    assert parents(path) == {
        "first": None,
        "second": None,
        "early": early,
        "unbound": None,
        "bound": "second",
    }
