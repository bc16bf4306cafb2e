"""The gate's verdict as JSON. It lists every finding, whatever the view."""

import msgspec

from opcheck.core.files import to_json
from opcheck.gate.causes import Cause
from opcheck.gate.verdict import FORMAT, Verdict
from opcheck.render.formats import View
from opcheck.render.verdict_words import comparison_in_words
from opcheck.render.words import identity


def render(verdict: Verdict, view: View) -> str:
    """Return the verdict as JSON."""
    positions = {id(finding): index for index, cause in enumerate(verdict.causes) for finding in cause.findings}
    installs = {name: {"install": msgspec.to_builtins(plan)} for name, plan in verdict.installs.items()}
    content = {
        "format": FORMAT,
        "checked": verdict.checked,
        "unknown": verdict.unknown,
        "causes": list(map(_cause, verdict.causes)),
        "findings": [
            msgspec.to_builtins(finding) | {"cause": positions.get(id(finding))} for finding in verdict.findings
        ],
        "targets": [
            identity(target)
            | msgspec.to_builtins(totals)
            | installs.get(target.name, {})
            | _values(verdict, target.name)
            for target, totals in zip(verdict.targets, verdict.totals, strict=True)
        ],
        **_coverage(verdict),
        "cut_loops": msgspec.to_builtins(verdict.trace.cut_loops),
        "tests": verdict.tests._asdict(),
        "unlisted_slow": verdict.unlisted_slow,
        "porting": verdict.trace.porting,
        "porting_reason": verdict.trace.porting_reason,
        "assumptions": verdict.assumptions,
        "checklist": msgspec.to_builtins(verdict.checklist),
        "unchecked_limits": msgspec.to_builtins(verdict.unchecked_limits),
        "stale_waivers": msgspec.to_builtins(verdict.stale),
        "notes": [*verdict.notes, *verdict.assumptions],
        "writes": verdict.writes.paths,
        "kept_writes": verdict.writes.kept,
        "refused": sorted(verdict.refusals.addresses),
        "refused_actions": sorted(verdict.refusals.actions),
        "failure": verdict.trace.failure,
        "errors": verdict.errors,
    }
    return to_json(content, depth=2)


def _cause(cause: Cause) -> dict[str, object]:
    known = {name: getattr(cause, name) for name in ("says", "file", "line", "fix", "blocking")}
    return known | {"findings": len(cause.findings), "places": msgspec.to_builtins(cause.places)}


def _coverage(verdict: Verdict) -> dict[str, object]:
    if (summary := verdict.coverage) is None:
        return {}
    not_run = [{"name": function.name, **msgspec.to_builtins(function.user)} for function in summary.not_run]
    counts = {"functions": summary.functions, "ran": summary.ran, "files": summary.files}
    return {"coverage": {**counts, "not_run": not_run, "files_not_loaded": summary.other_files}}


def _values(verdict: Verdict, target: str) -> dict[str, object]:
    if (comparison := verdict.comparisons.get(target)) is None:
        return {}
    facts = {"status": comparison.status, "says": comparison_in_words(comparison), "results": comparison.results}
    return {"values": facts | {"largest_error": float(f"{comparison.largest_error:.2g}")}}
