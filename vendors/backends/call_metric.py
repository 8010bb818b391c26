"""Serves the function `agreement` of the file that --metric names. metric.h has the other side."""

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from protocol import load
from serving import serve


class Outputs(dict[str, Any]):
    """A sample's outputs, by name or by their number in the model's order."""

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, int):
            return list(self.values())[key]
        raise KeyError(f"{key!r} is not among the outputs {list(self)}")


def print_users_error(error: BaseException) -> None:
    frames = error.__traceback__
    traceback.print_exception(type(error), error, frames and frames.tb_next)


def main(path: Path) -> None:
    try:
        import numpy as np
    except ImportError:
        sys.exit("it has no NumPy; name an interpreter that has with --metric-python")
    # The file may import its neighbours, as a script does, but leaves no cache among them.
    sys.path[0] = str(path.resolve().parent)
    sys.dont_write_bytecode = True
    module = sys.modules["assay_metric"] = ModuleType("assay_metric")
    module.__file__ = str(path)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        print_users_error(error)
        sys.exit(1)
    if not callable(getattr(module, "agreement", None)):
        sys.exit("it defines no function agreement(golden, actual)")

    def answer(files: list[str]) -> int:
        try:
            value = module.agreement(Outputs(load(files[0])), Outputs(load(files[1])))
        except Exception as error:
            print_users_error(error)
            return 1
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
            print(f"expected a number from 0 to 1, got {value!r}"[:200], file=sys.stderr)
            return 1
        Path(files[2]).write_text(repr(float(np.asarray(value).item())))
        return 0

    serve(answer)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
