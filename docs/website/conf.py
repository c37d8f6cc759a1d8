"""Sphinx's settings. build.py gives it the pages."""

from typing import Any

from docutils import nodes  # type: ignore[import-untyped]

from tensortrail.course import magic_line

project = html_title = "Tensor Trail"
author = "The Tensor Trail authors"
extensions = ["myst_nb"]
html_theme = "sphinx_book_theme"
html_theme_options = {
    "use_download_button": False,
    "home_page_in_toc": True,
    "navbar_persistent": [],  # the side bar has the search box
}
html_show_copyright = html_copy_source = False
html_static_path = ["static"]
html_css_files = ["course.css"]
html_js_files = [(name, {"defer": "defer"}) for name in ("known_errors.js", "search.js")]
exclude_patterns = ["learner"]  # build.py puts the downloads there

nb_execution_mode = "off"  # the stored outputs are the tested ones
nb_render_markdown_format = "myst"
myst_heading_anchors = 3
highlight_language = "none"
# A lexer that stumbles, as on CMake's generator expressions, tries again more leniently.
suppress_warnings = ["misc.highlighting_failure"]


def highlight_cells_with_magics(_app: Any, page: nodes.document) -> None:
    for block in page.findall(nodes.literal_block):
        if magic_line.MAGIC.match(text := block.astext()):
            block["language"] = magic_line.language(text) or "none"


def setup(app: Any) -> None:
    app.connect("doctree-read", highlight_cells_with_magics)
