"""Sphinx's settings. `python3 ci/manual.py` builds the site with them."""

import minrisk

project = "minrisk"
release = minrisk.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

myst_heading_anchors = 4  # the anchors that GitHub gives to headings
default_role = "literal"  # so that backticks mean in a docstring what they do in Markdown
smartquotes_action = "D"  # dashes only: quotes in the text are mostly Python's

autosummary_generate = False
autodoc_typehints = "none"  # most arguments take many types, which their descriptions give
autodoc_member_order = "groupwise"
napoleon_numpy_docstring = False
napoleon_use_param = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"minrisk {release}"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False
html_theme_options = {"top_of_page_buttons": []}


def is_hidden(app, what, name, value, skip, options):
    """Leave out scikit-learn's own protocol, such as `get_params` and `set_fit_request`."""
    return skip or (what == "class" and name.startswith(("get_", "set_")))


def show_unchanged(app, what, name, value, options, signature, returns):
    """Write the default of `replace`, which means "as it is", as an ellipsis."""
    return signature and (signature.replace("'$UNCHANGED$'", "..."), returns)


def setup(app):
    app.connect("autodoc-skip-member", is_hidden)
    app.connect("autodoc-process-signature", show_unchanged)
