"""The manual as a site: `sphinx-build -qW docs build/site`. It fetches nothing."""

import riata

project = "riata"
release = riata.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

html_theme = "furo"
html_title = project
html_show_copyright = html_show_sourcelink = html_copy_source = False
html_static_path, html_css_files = ["site/style.css"], ["style.css"]
smartquotes_action = "D"  # dashes only: a quoted option must be fit to paste
myst_heading_anchors = 3  # so that links to headings work as they do in the repository

default_role = "py:obj"  # in a docstring, `Lasso` is a link
templates_path = exclude_patterns = ["site/templates"]
autodoc_typehints = "none"  # most are `Any`, and the docstrings say more
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"


def link_within_site(app, page, source):
    """The one page outside docs/ that others link to has a stand-in."""
    source[0] = source[0].replace("](../benchmarks/README.md", "](site/running-benchmarks.md")


def setup(app):
    app.connect("source-read", link_within_site)
