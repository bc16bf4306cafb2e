"""A report as JSON, which is its file format."""

from opcheck.core.report import Report
from opcheck.render.formats import View


def render(report: Report, view: View) -> str:
    """Return the report's file."""
    return report.to_json()
