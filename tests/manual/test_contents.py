"""The manual's builder checks links, but does not notice a page that its menu leaves out."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page.relative_to(ROOT / "docs").as_posix() for page in (ROOT / "docs").rglob("*.md")}


def test_the_menu_has_every_page():
    assert set(re.findall(r'"([\w/-]+\.md)"', (ROOT / "zensical.toml").read_text("utf-8"))) == PAGES


def test_no_blank_line_cuts_a_table_off_from_its_head():
    headless = re.compile(r"\n\n\|.*\n(?!\| ?:?--)")
    texts = {page: (ROOT / "docs" / page).read_text("utf-8") for page in PAGES}
    assert [page for page, text in texts.items() if headless.search(text)] == []
