"""Tracers in real processes."""

import subprocess

from tests.recording.support import by_name, events_in, parents, python, run


def test_kill_9_leaves_exactly_the_running_spans_open(path, shown):
    script = """
        import sys
        from tracetui import Tracer
        tracer = Tracer(sys.argv[1])
        with tracer.span("run", "agent"):
            with tracer.span("model", "plan"):
                pass
            with tracer.span("tool", "search"):
                print(flush=True)
                sys.stdin.read()
    """
    with subprocess.Popen(python(script, path), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        agent.stdout.readline()
        agent.kill()
        agent.wait()
    statuses = {name: span["status"] for name, span in by_name(shown(path)).items()}
    assert statuses == {"agent": "open", "plan": "ok", "search": "open"}


def test_eight_forked_processes_with_threads_tear_no_line(path, shown):
    script = """
        import os, sys, threading
        from tracetui import Tracer

        # A system that takes a line in pieces shows whether the lock holds.
        write = os.write
        os.write = lambda descriptor, data: write(descriptor, data[:300])
        tracer = Tracer(sys.argv[1], content=True)

        def work():
            for number in range(40):
                with tracer.span("tool", "work", note="x" * 150 * number):
                    pass

        with tracer.span("run", "agent"):
            busy = threading.Thread(target=tracer.bind(work))
            busy.start()
            for _ in range(8):
                if os.fork() == 0:
                    thread = threading.Thread(target=tracer.bind(work))
                    thread.start()
                    work()
                    thread.join()
                    sys.exit()
            for _ in range(8):
                os.wait()
            busy.join()
    """
    assert run(python(script, path)).returncode == 0
    assert len(events_in(path)) == 2 * (17 * 40 + 1)
    report = shown(path)
    assert (len(report["traces"]), len(report["spans"]), report["codes"]) == (1, 17 * 40 + 1, [])


def test_a_subprocess_continues_under_the_current_span_with_equal_hashes(tracer, path, shown):
    script = """
        from tracetui import Tracer
        with Tracer().span("tool", "quote", args={"day": 1, "ticker": "ACME"}):
            pass
    """
    with tracer.span("run", "agent"):
        with tracer.span("tool", "quote", args={"ticker": "ACME", "day": 1}) as failed:
            failed.fail("timeout")
        assert run(python(script), env=tracer.environ()).returncode == 0
    assert parents(path) == {"agent": None, "quote": "agent"}
    _, first, second = shown(path)["spans"].values()
    assert second["retryOf"] == failed.id
    assert first["metadata"] == second["metadata"]
    assert "ACME" not in path.read_text()
    assert tracer.environ()["TRACETUI_SECRET"] not in path.read_text()


def test_tracing_to_a_pipe(write, shown):
    script = """
        from tracetui import Tracer
        with Tracer("/dev/stdout").span("run", "agent"):
            pass
    """
    assert by_name(shown(write(run(python(script), text=False).stdout)))["agent"]["status"] == "ok"
