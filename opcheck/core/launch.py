"""Starts a child: `python launch.py MODULE ARGS`, in an interpreter where opcheck need not be installed.

Only the opcheck package is made importable. Putting its parent on the path would lend the child our torch too.
"""

import sys

if __name__ == "__main__":
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # this folder's trace.py would hide the standard library's
    import importlib.util
    import os

    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    spec = importlib.util.spec_from_file_location("opcheck", os.path.join(package, "__init__.py"))
    assert spec and spec.loader
    sys.modules["opcheck"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["opcheck"])
    importlib.import_module(sys.argv[1]).main(*sys.argv[2:])
