"""Python runs this file as each process of a traced job starts, because its folder is on PYTHONPATH.

It may meet any version of Python, so it uses only old syntax.
"""

import importlib.util
import json
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _start_tracing(settings: str) -> None:
    """Load opcheck and start tracing. Its parent folder stays off the path, since that may hold another torch."""
    package = os.path.dirname(os.path.dirname(os.path.dirname(_HERE)))
    try:
        spec = importlib.util.spec_from_file_location("opcheck", os.path.join(package, "__init__.py"))
        assert spec and spec.loader
        sys.modules["opcheck"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["opcheck"])
        importlib.import_module("opcheck.tracer.launch.process").start(settings)
    except Exception as error:
        says = f"a Python process could not be traced: {error!r}"
        with open(os.path.join(os.path.dirname(settings), str(os.getpid())), "a") as records:
            records.write(json.dumps({"fact": "Missed", "says": says}) + "\n")


def _run_user_sitecustomize() -> None:
    this_module = sys.modules.pop("sitecustomize")
    if importlib.util.find_spec("sitecustomize"):
        importlib.import_module("sitecustomize")
    sys.modules.setdefault("sitecustomize", this_module)


if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    if os.path.exists(os.environ.get("OPCHECK_JOB", "")):
        _start_tracing(os.environ["OPCHECK_JOB"])
    _run_user_sitecustomize()
