"""The stand-ins for ONNX Runtime and LiteRT in a forked child."""

from pathlib import Path

import pytest
from test_processes import check

STORED = Path(__file__).resolve().parents[1] / "interface/stored/0.1.0"


def test_run_async_calls_back_in_a_child_and_repeats_no_call_of_the_parent():
    check(
        """
        import queue
        from tenon.compat.onnxruntime import InferenceSession

        session = InferenceSession("dense.onnx")
        (port,) = session.get_inputs()
        feed = {port.name: np.ones([n if type(n) is int else 1 for n in port.shape], "f4")}
        expected = session.run(None, feed)[0].tolist()
        calls, gate = queue.SimpleQueue(), threading.Event()
        def report(outputs, name, error):
            calls.put((name, outputs[0].tolist()))

        session.run_async(None, feed, lambda *_: gate.wait(), None)
        session.run_async(None, feed, report, "parent")
        if (child := os.fork()) == 0:
            signal.alarm(60)
            session.run_async(None, feed, report, "child")
            assert calls.get() == ("child", expected)
            sys.exit(0)
        gate.set()
        assert os.waitpid(child, 0)[1] == 0
        assert calls.get() == ("parent", expected)
        """,
        cwd=STORED,
    )


@pytest.mark.parametrize("is_running", [True, False])
def test_an_interpreter_keeps_its_variables_in_a_child_unless_a_run_was_changing_them(is_running):
    check(
        f"""
        from tenon.compat.litert import Interpreter

        interpreter = Interpreter("lstm.tflite")
        interpreter.allocate_tensors()
        for port in interpreter.get_input_details():
            interpreter.tensor(port["index"])()[...] = 1
        def step():
            interpreter.invoke()
            return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist()
        first, second = step(), step()
        assert first != second
        interpreter.reset_all_variables()
        step()

        if {is_running}:
            # Then the other thread gives up the GIL only inside a run.
            sys.setswitchinterval(1000)
            done = threading.Event()
            def keep_running():
                while not done.is_set():
                    interpreter.invoke()
            threading.Thread(target=keep_running).start()
        if (child := os.fork()) == 0:
            assert step() == (first if {is_running} else second)
            interpreter.reset_all_variables()
            assert step() == first
            sys.exit(0)
        if {is_running}:
            done.set()
        assert os.waitpid(child, 0)[1] == 0
        """,
        cwd=STORED,
    )
