"""The docs' links and paths lead somewhere, and the guide keeps its form and its length."""

import re

import harness

SOURCE = harness.SOURCE
DOCS = SOURCE / "docs"
MOST_GUIDE_WORDS = 6000
CODE_FOLDERS = ("cuda_kernels", "examples", "packaging", "shim", "src", "tests", "tools")
FENCED = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)


def pages():
    return [SOURCE / "README.md", SOURCE / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each file and anchor that the page links to within the project."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def resolves(file, anchor):
    return file.is_file() and (not anchor or anchor in anchors(file))


def test_every_link_and_anchor_resolves():
    found = [(page, *link) for page in pages() for link in links(page)]
    assert any(anchor for _, _, anchor in found)
    assert [f"{page}: {file}#{at}" for page, file, at in found if not resolves(file, at)] == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {file for file, _ in links(index)} == {index}


def test_every_page_that_the_code_names_exists():
    files = [file for folder in CODE_FOLDERS for file in (SOURCE / folder).rglob("*")]
    named = {
        (file, page.decode())
        for file in files
        if file.is_file() and "__pycache__" not in file.parts
        for page in re.findall(rb"\bdocs/[\w/-]+\.md", file.read_bytes())
    }
    assert named
    assert [f"{file}: {page}" for file, page in named if not (SOURCE / page).is_file()] == []


def test_every_path_that_the_docs_name_exists():
    """A path with capitals, such as rules/NAME.c, is a pattern."""
    pattern = rf"`((?:{'|'.join(CODE_FOLDERS)})/[a-z0-9_./-]*)[` ]"
    named = {(page, path) for page in pages() for path in re.findall(pattern, prose(page))}
    assert named
    assert [f"{page}: {path}" for page, path in named if not (SOURCE / path).exists()] == []


def test_each_guide_page_opens_with_a_command_and_its_output():
    for page in (DOCS / "guide").glob("*.md"):
        opening = FENCED.search(page.read_text().partition("\n## ")[0])
        assert opening, page
        lines = opening.group().splitlines()[1:-1]
        assert lines[0].startswith("$ ") and not lines[-1].startswith("$ "), page


def test_the_guide_is_short():
    words = sum(len(page.read_text().split()) for page in (DOCS / "guide").glob("*.md"))
    assert 0 < words < MOST_GUIDE_WORDS
