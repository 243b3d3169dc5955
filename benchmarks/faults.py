"""Injects random faults into a busy `daybrief up`, then checks that nothing was lost or duplicated.

    python -m benchmarks.faults [--articles 2000] [--faults 60] [--seed 1] [--port 8000]

The workload is articles, pictures, digests, briefings and alerts, with a mail server and a webhook on loopback.
"""

import argparse
import sys

from tests.support.fault_injection import run_fault_injection

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option, default in {"articles": 2000, "faults": 60, "seed": 1, "port": None}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    metrics, violations = run_fault_injection(options.articles, options.faults, options.seed, options.port)
    print(*(f"{name}: {value}" for name, value in metrics.items()), sep="\n")
    print(f"Not true: {'; '.join(violations)}" if violations else "Nothing was lost, doubled, set aside or stuck.")
    sys.exit(bool(violations))
