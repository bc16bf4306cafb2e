"""A plug-in for pytest. It leaves out the tests that have passed in an earlier step of the same CI run."""

import os
from pathlib import Path

PASSED = Path(os.environ["PASSED_TESTS"])


def pytest_collection_modifyitems(config, items):
    passed = set(PASSED.read_text().splitlines())
    config.hook.pytest_deselected(items=[item for item in items if item.nodeid in passed])
    items[:] = [item for item in items if item.nodeid not in passed]


def pytest_terminal_summary(terminalreporter):
    with PASSED.open("a") as file:
        file.writelines(f"{report.nodeid}\n" for report in terminalreporter.stats.get("passed", ()))
