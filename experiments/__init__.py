"""One module per paper, in a folder per family. Imported as `toys_experiments`."""

import toys  # noqa: F401  (it keeps the papers' released names importable)
