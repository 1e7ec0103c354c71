"""Text and a schema in; a conforming value out, or a precise error.

`extract` has a model read a text or a file. `Schema.parse` reads a reply that you already have.
"""

import sys

from . import _native
from ._errors import (
    AloiError,
    InputError,
    OutputInvalid,
    OutputTruncated,
    ProviderError,
    RunError,
    RunTimeout,
    SchemaError,
)
from ._native import valider_sortie
from ._records import Evidence, Failure, Output, Repair, Step, Usage, Violation
from ._run import Run
from ._running import RunFields, aextract, aextract_many, arun, extract, extract_many, run
from ._schema import Schema

__version__ = _native.VERSION
__all__ = [
    "AloiError",
    "Evidence",
    "Failure",
    "InputError",
    "Output",
    "OutputInvalid",
    "OutputTruncated",
    "ProviderError",
    "Repair",
    "Run",
    "RunError",
    "RunFields",
    "RunTimeout",
    "Schema",
    "SchemaError",
    "Step",
    "Usage",
    "Violation",
    "aextract",
    "aextract_many",
    "arun",
    "extract",
    "extract_many",
    "run",
    "valider_sortie",
]

# Isolated and without `site`, the reader starts sooner, and finds this very module however it was installed.
_READER = "import sys; sys.path.append(sys.argv[1]); import _native; sys.exit(_native.main(sys.argv[1:]))"
_native.set_pdf_reader(sys.executable or "python3", ["-I", "-S", "-c", _READER, *__path__])
