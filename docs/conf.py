"""Sphinx's settings for `make site`."""

project = html_title = "toyworlds"
extensions = ["myst_nb", "sphinx.ext.autodoc"]
html_theme = "furo"
html_show_copyright = False

myst_heading_anchors = 4
nb_execution_mode = "off"  # the tests run the notebooks
default_role = "code"  # docstrings mark code as Markdown does
autodoc_member_order = "bysource"
autodoc_typehints = "none"
