"""Addresses of the dashboard's pages."""

import re
from urllib.parse import quote, urlencode

from convlog.checks.gate.builds import BranchComparison, BuildPair

# The dashboard's paths spell these as ~2F, since proxies rewrite them even when percent-encoded.
_FRAGILE = re.compile(r"[~%/\\\x00-\x1f]|^\.(?=\.?\Z)")


def page_url(service: str, comparison: BranchComparison) -> str:
    names = ("project", "branch", "commit", "base", "base_commit")
    given = {name: value for name in names if (value := getattr(comparison, name))}
    return f"{service}/gate?{urlencode(given)}"


def diff_url(service: str, comparison: BranchComparison, pair: BuildPair) -> str | None:
    if not (pair.before and pair.head):
        return None
    project = _FRAGILE.sub(lambda found: f"~{ord(found[0]):02X}", comparison.project or "")
    query = urlencode({"before": pair.before.id, "after": pair.head.id})
    return f"{service}/projects/{quote(project, safe='')}/diff?{query}"
