"""Bringing memories in from other tools' files, and taking all of them out again.

An import finds `files`, tells their `formats`, has a reader turn each into `items`, and is `storing` those
in batches. `native` is Memlode's own format, in both directions.
"""

from memlode.features.transfer.exporting import ExportFormat, export, export_file
from memlode.features.transfer.importing import import_path
from memlode.features.transfer.options import Format, ImportOptions
from memlode.features.transfer.report import Imported, Skipped

__all__ = [
    "ExportFormat",
    "Format",
    "ImportOptions",
    "Imported",
    "Skipped",
    "export",
    "export_file",
    "import_path",
]
