"""Measures aloi at size, after `cargo build --release`. The variable ALOI names another binary."""

import argparse
import resource

from records import batch, bulk, check, throttled
from runs import kinds, sizes, soak, turns, waiting
from stored import console, history, nodes

measures = (check, kinds, sizes, waiting, turns, history, console, bulk, throttled, batch, nodes, soak)
by_name = {measure.__name__: measure for measure in measures}
parser = argparse.ArgumentParser("benches/scale", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(by_name)} [default: all]")
names = parser.parse_args().names or list(by_name)
if unknown := [name for name in names if name not in by_name]:
    parser.error(f"there is no {unknown[0]}; choose from {', '.join(by_name)}")

resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
for name in names:
    print(f"# {name}", flush=True)
    by_name[name]()
