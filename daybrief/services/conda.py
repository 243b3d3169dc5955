"""`python -m daybrief.services.conda PREFIX SPEC...` installs conda-forge's packages, or prints why it cannot."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import rattler


async def install_conda_packages(prefix: Path, specs: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=prefix.parent, prefix="packages-") as cache_directory:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=Path(cache_directory)),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(cache_directory), show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    exit_code = 0
    try:
        asyncio.run(install_conda_packages(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors share no base class
        print(error, flush=True)
        exit_code = 1
    os._exit(exit_code)  # rattler's threads can crash an interpreter that is shutting down
