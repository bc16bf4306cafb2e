"""The formats of a report. Each module here is one format, and has `render(report, view)`."""
