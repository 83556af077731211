"""Addresses of the dashboard's pages."""

from urllib.parse import urlencode

from convlog.checks.gate.builds import BranchComparison, BuildPair
from convlog.server.dashboard.segments import segment


def page_url(service: str, comparison: BranchComparison) -> str:
    names = ("project", "branch", "commit", "base", "base_commit")
    given = {name: value for name in names if (value := getattr(comparison, name))}
    return f"{service}/gate?{urlencode(given)}"


def diff_url(service: str, comparison: BranchComparison, pair: BuildPair) -> str | None:
    if not (pair.before and pair.head):
        return None
    query = urlencode({"before": pair.before.id, "after": pair.head.id})
    return f"{service}/projects/{segment(comparison.project or '')}/diff?{query}"
