"""Measures aloi at size: `python3 benches/scale [NAME…]`, after `cargo build --release`."""

import resource
import sys

from records import batch, bulk, throttled
from runs import kinds, sizes, soak, turns, waiting
from stored import console, history, nodes

resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
measures = (kinds, sizes, waiting, turns, history, console, bulk, throttled, batch, nodes, soak)
by_name = {measure.__name__: measure for measure in measures}
for name in sys.argv[1:] or by_name:
    by_name[name]()
