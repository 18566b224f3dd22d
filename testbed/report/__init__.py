"""Results in the forms in which they are shared: HTML, Markdown, JUnit, Perfetto and SVG.

Every form escapes the names that a user chose, so that they are never read as markup.
"""
