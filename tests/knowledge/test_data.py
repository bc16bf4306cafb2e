"""The linter of the bundled claims."""

import json
import re
import urllib.parse

import pytest
from helpers import opcheck

from opcheck.core.dtypes import DTYPES
from opcheck.core.kernels import SEPARATE_ALIASES
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import read_report
from opcheck.devices import CHIPS
from opcheck.knowledge.claims import EVERY_OPERATOR, CellClaim, Kind
from opcheck.knowledge.measured import file_name, measured_files
from opcheck.knowledge.sources import DATA, bundled_sources
from opcheck.knowledge.targets import documented_releases, find_bundled, resolver_for
from opcheck.render.words import safe_link
from opcheck.tracer.profiles.npu.published import published

SOURCES = pytest.mark.parametrize("source", bundled_sources(), ids=lambda source: source.header.name)
NOT_ENGLISH = re.compile(r"[^\x20-\x7e]|\{\w+}")


def is_well_formed(link):
    """A link to a file on GitHub names a commit or a tag, and its line, if any, is a number from 1."""
    parts = urllib.parse.urlsplit(link)
    if not safe_link(link) or parts.scheme != "https" or re.search(r"[\s{}]|//|\.\./", link.removeprefix("https://")):
        return False
    in_a_repository = (
        re.match(r"/[\w.-]+/[\w.-]+/(blob|tree)/([^/]+)", parts.path) if parts.netloc == "github.com" else None
    )
    if not in_a_repository:
        return True
    is_fixed = re.fullmatch(r"[0-9a-f]{7,40}|v?\d+\.[\w.-]+", in_a_repository[2])
    is_rendered = parts.path.endswith(".md") and parts.query != "plain=1"  # GitHub then ignores the line
    is_a_line = re.fullmatch(r"L[1-9]\d*(-L[1-9]\d*)?", parts.fragment)
    return bool(is_fixed) and (bool(is_a_line) and not is_rendered if re.match(r"L\d", parts.fragment) else True)


def test_every_link_in_the_advice_and_the_code_is_well_formed():
    files = [*DATA.glob("advice/*"), *DATA.parents[1].rglob("*.py")]
    links = [link for path in files for link in re.findall(r"https://[^\s\"',)]+", path.read_text())]
    whole = [link for link in links if not {*"{["} & {*link} and "..." not in link and "." in link[8:]]
    assert len(whole) > 30 and [link for link in whole if not is_well_formed(link)] == []


@SOURCES
def test_every_claim_has_a_link_and_english_words(source):
    claims = source.whole_claims(CHIPS)
    assert len(claims) == len(source.claims) > 0
    for claim in claims:
        for release in claim.releases or [""]:
            assert is_well_formed(claim.link(release)), claim
        assert len(claim.words) > 10 and not NOT_ENGLISH.search(claim.words), claim
        assert set(getattr(claim, "dtypes", ())) <= set(DTYPES) and set(claim.chips) <= set(CHIPS), claim
        assert len(claim.lines) in (0, len(claim.releases)), claim


@SOURCES
def test_a_condition_has_an_outcome_and_a_limit_has_a_subject(source):
    catalogue = bundled_catalogue().with_rows(find_bundled("npu").ops)
    for claim in (claim for claim in source.claims if isinstance(claim, CellClaim)):
        assert claim.status or not claim.when, claim
        if claim.kind in (Kind.LIMIT, Kind.CORRECTION):
            assert claim.subject == EVERY_OPERATOR or catalogue.rows(claim.subject), claim


@pytest.mark.parametrize("path", sorted(DATA.iterdir()), ids=lambda path: path.name)
def test_a_source_is_small_enough_to_review(path):
    assert path.stat().st_size < 1_200_000


@pytest.mark.parametrize("path", measured_files().values(), ids=lambda path: path.stem)
def test_a_measured_bundle_is_whole_and_real(path):
    (target,) = read_report(path).targets
    assert path.name == file_name(target) and not target.absent and not target.shard
    assert "standin" not in str(target.environment)


def test_each_release_of_the_tables_has_its_cann():
    assert documented_releases("atlas-a2")[:3] == ["2.13.0", "2.14.0", "2.12.0"]
    assert {*documented_releases("atlas-a2")} == {*published("releases")["releases"]}
    assert find_bundled("npu@2.12").environment["cann"] == "9.1.0"
    assert find_bundled("npu@2.7.1").environment["cann"].startswith("8.3.RC1")


def test_an_alias_with_its_own_kernel_has_its_own_row():
    """Otherwise it would be given the fallback of the operator that it is an alias of."""
    routes = resolver_for(find_bundled("npu")).routes
    falling_back = []
    for kernel in routes.registered:
        row = routes.row_of(kernel)
        route = routes.route(row, "float32")
        if row in routes.overridden and route and any(step.kernel in routes.missing for step in route.always):
            falling_back.append(kernel)
    assert falling_back == [] and set(SEPARATE_ALIASES) <= set(routes.registered)


@pytest.mark.parametrize("name", ["opinfo", "torch-itself", pytest.param("torch-routes", marks=pytest.mark.slow)])
def test_the_claims_from_torch_are_current(name):
    import torch

    if not torch.__version__.startswith("2.13.0+cpu"):
        pytest.skip("the bundled claims come from another torch")
    assert portable(opcheck("import", "claims", name).stdout) == portable((DATA / f"{name}.jsonl").read_text())


def portable(claims):
    """The claims without the kernels inside half-precision convolutions, which depend on the processor."""
    lines, convolutions = [], set()
    for line in claims.splitlines():
        if re.search(r'"route","subject":"nn.functional.conv', line):
            claim = json.loads(line)
            dtypes = set(claim.pop("dtypes")) - {"float16", "bfloat16"}
            convolutions |= {(dtype, str(claim)) for dtype in dtypes}
        else:
            lines.append(line)
    return lines, convolutions
