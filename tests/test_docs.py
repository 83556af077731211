import re

import click
import pytest

import convlog
from convlog.cli.main import main
from tests.support.needs import ROOT
from tools import generate_questions, generate_reference

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def anchors(page):
    titles = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("tool", [generate_questions, generate_reference])
def test_the_generated_files_match_the_code(tool):
    stale = [p.name for p, text in tool.generate().items() if p.read_text() != text]
    assert not stale, "run: make generate"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README.read_text()] == []


@pytest.mark.parametrize(
    "page", [README, ROOT / "CHANGELOG.md", *PAGES], ids=lambda page: page.name
)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_command_shown_exists_with_its_options():
    text = "".join(page.read_text() for page in (README, *PAGES))
    code = "\n".join(re.findall(r"(?ms)^ *```(?:sh|console|yaml)\n.*?```|^ {4}[^\n]*", text))
    examples = re.findall(r"(?m)(?:^[ $-]*|&& |run: )convlog ([^#&|\n]+)", code)
    assert examples
    for example in examples:
        command, words = main, example.partition(" -- ")[0].split()
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        assert command, example
        options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options, example


def test_every_environment_variable_is_documented():
    def variables(paths):
        return {
            name for path in paths for name in re.findall(r"\bCONVLOG_[A-Z_]+", path.read_text())
        }

    assert variables((ROOT / "src").rglob("*.py")) - variables([README, *PAGES]) == set()


def test_the_routes_page_names_each_method_of_the_client():
    rows = (ROOT / "docs" / "routes.md").read_text()
    methods = {name for name in dir(convlog.Client) if not name.startswith("_")}
    assert set(re.findall(r"(?m)`(\w+)` \|$", rows)) == methods - {"close"}
