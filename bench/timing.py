"""Times assay and ONNX Runtime in turns."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

import onnxruntime

import assay

onnxruntime.disable_telemetry_events()

Runner = Callable[[], Any]
SLOW = 10  # Seconds. Runs of this order are not worth repeating.


def onnx_runners(
    model: bytes | str, feed: dict[str, Any], threads: int, isa: str = ""
) -> dict[str, Runner]:
    executor = assay.Executor(model, threads, conventions="onnx", isa=isa)
    runners: dict[str, Runner] = {"assay": lambda: executor.run(None, feed)[0]}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Spinning workers would take a core from whoever runs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options)
    runners["onnxruntime"] = lambda: session.run(None, feed)[0]
    return runners


def best_times(runners: dict[str, Runner], threads: int, seconds: float) -> dict[str, float]:
    """Takes turns, so that a busy moment hurts all alike."""
    # A virtual machine's clock of a thread's CPU time can lose whole runs, so it is not used.
    clock = time.perf_counter
    turn = min(0.02, seconds / 8)
    best = dict.fromkeys(runners, math.inf)
    deadline = clock() + seconds
    rounds = 0
    while clock() < deadline + (SLOW if rounds < 2 else 0):
        for name, run in runners.items():
            runs, turn_ends = 0, clock() + turn
            while clock() < turn_ends + (SLOW / 20 if runs < 3 else 0):
                start = clock()
                run()
                best[name] = min(best[name], clock() - start)
                runs += 1
            if threads > 1:
                time.sleep(turn / 2)  # Lets this runtime's workers fall asleep.
        rounds += 1
    return best


def summary(speeds: Iterable[float]) -> str:
    values = list(speeds)
    mean = math.exp(sum(map(math.log, values)) / len(values))
    return f"geometric mean {mean:.2f}, lowest {min(values):.2f}"
