"""How reliable "not in the vendor's list" has been on hardware."""

from collections import Counter

from opcheck.core.dtypes import COMMON, DTYPES
from opcheck.core.names import bundled_catalogue
from opcheck.knowledge.claims import Kind
from opcheck.knowledge.index import ClaimIndex
from opcheck.knowledge.rules.hardware import telling_result
from opcheck.knowledge.rules.vendor_lists import MAINSTREAM, is_matrix_product, lists_of
from opcheck.knowledge.rulings import Odds, Question


def odds_of(index: ClaimIndex, dtype: str, of_matrix_products: bool) -> Odds:
    """Return the results for the tested cells that a list lacks. The dtypes of matrix products are pooled."""
    pooled = [name for name in COMMON if name not in MAINSTREAM or DTYPES[name].kind != "floating"]
    ran: Counter[bool] = Counter()
    for op in bundled_catalogue().entries:
        lists = lists_of(index, op) if is_matrix_product(op) == of_matrix_products else []
        for name in pooled if of_matrix_products else [dtype]:
            is_unlisted = lists and not any(name in claim.dtypes for claim in lists)
            if is_unlisted and (result := telling_result(index, Question(op, name))):
                ran[result.kind is Kind.RAN] += 1
    return Odds(ran[True], ran[False])
