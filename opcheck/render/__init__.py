"""Turns results into text. `tables/` has the formats of a report, and `verdicts/` has those of the gate."""
