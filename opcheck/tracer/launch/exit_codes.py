"""Records a process's exit code, which a shell hides behind `| tee` or `&`."""

import contextlib
import ctypes
import os

from opcheck.core.job import EXIT_CODE_SUFFIX


def record_at_exit(folder: str) -> None:
    """Have the C library write the code to a file as one byte. Python's own hooks run before the code is known.

    `on_exit` calls a function with the code and one more argument, which are just what `fputc` takes.
    """
    library = ctypes.CDLL(None)
    library.fopen.restype = ctypes.c_void_p
    with contextlib.suppress(AttributeError):  # only glibc has `on_exit`
        register = library.on_exit
        if file := library.fopen(os.fsencode(os.path.join(folder, f"{os.getpid()}{EXIT_CODE_SUFFIX}")), b"w"):
            register(library.fputc, ctypes.c_void_p(file))
