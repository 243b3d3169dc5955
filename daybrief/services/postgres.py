"""The embedded Postgres."""

import os
import pwd
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psutil

from daybrief.services.binaries import POSTGRES_MAJOR_VERSION, ensure_service_binaries
from daybrief.services.server import EmbeddedServer
from db.errors import DaybriefError

POSTGRES_SOCKET_NAME = ".s.PGSQL.5432"
POSTGRES_ROLE = "daybrief"
POSTGRES_CONFIGURATION = {
    "listen_addresses": "",
    "port": "5432",
    "shared_buffers": "128MB",
    "wal_buffers": "1MB",  # more than a batch writes
    "default_toast_compression": "lz4",
    "random_page_cost": "1.1",
    "max_parallel_workers_per_gather": "0",
    "max_logical_replication_workers": "0",  # saves an idle process
    "dynamic_shared_memory_type": "mmap",  # stored in the data directory, so a killed server leaks none
    "log_checkpoints": "off",
    # A statement's values can hold a feed's password.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


def get_postgres_account() -> pwd.struct_passwd:
    """Returns the system account that Postgres runs as, since it refuses to run as root."""
    if os.geteuid() != 0:
        return pwd.getpwuid(os.geteuid())
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def create_private_directory(directory: Path) -> None:
    """Creates `directory` so that only Postgres's account (and root) can enter it."""
    directory.mkdir(mode=0o700, exist_ok=True)
    directory.chmod(0o700)
    if os.geteuid() == 0:
        os.chown(directory, get_postgres_account().pw_uid, get_postgres_account().pw_gid)


class EmbeddedPostgres(EmbeddedServer):
    name = "Postgres"
    stop_signal = signal.SIGINT  # its "fast" shutdown

    def __init__(self, home_directory: Path, socket_directory: Path) -> None:
        super().__init__(
            home_directory / "postgres",
            socket_directory / POSTGRES_SOCKET_NAME,
            home_directory / "postgres/postmaster.pid",
        )
        self.url = f"postgresql://{POSTGRES_ROLE}@/postgres?port=5432&host={quote(str(socket_directory))}"

    def is_ready(self) -> bool:
        with suppress(OSError, IndexError):
            return self.pid_file.read_text().splitlines()[7].strip() == "ready" and super().is_ready()
        return False

    def ensure_binaries(self) -> Path:
        """Returns the binary directory for the data's major version, since no other version can open the data."""
        version_file = self.directory / "PG_VERSION"
        return ensure_service_binaries(
            int(version_file.read_text()) if version_file.exists() else POSTGRES_MAJOR_VERSION
        )

    def start(self) -> None:
        """Starts the server, retrying once after a crash.

        Recovery fails once with "File exists" if the crash came just after an unlogged table was rolled back, as in a
        backup or a restore. The second recovery clears that file first.
        """
        if self.pid_file.exists() and not self.find_process():
            with suppress(DaybriefError):
                super().start()
        super().start()

    def launch(self) -> None:
        if self.directory.exists():
            self._kill_orphans()
            self._change_data_owner()
        else:
            self._initialise_cluster()
        self.socket_path.with_name(f"{POSTGRES_SOCKET_NAME}.lock").unlink(missing_ok=True)
        settings = POSTGRES_CONFIGURATION | {"unix_socket_directories": f'"{self.socket_path.parent}"'}
        options = [f"--{name}={value}" for name, value in settings.items()]
        self.spawn(
            [self._get_binary_path("postgres"), "-D", str(self.directory), *options], **self._build_subprocess_options()
        )

    def _initialise_cluster(self) -> None:
        # Initialise in a staging directory, so that an interrupted start leaves no partial cluster.
        staging_directory = self.directory.with_suffix(".new")
        shutil.rmtree(staging_directory, ignore_errors=True)
        create_private_directory(staging_directory)
        locale_options = ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        # Text search uses the system's LC_CTYPE to classify non-ASCII letters.
        ctype_locale = "C.UTF-8" if os.uname().sysname == "Linux" else "en_US.UTF-8"
        result = subprocess.run(
            [
                self._get_binary_path("initdb"),
                "-D",
                staging_directory,
                "-U",
                POSTGRES_ROLE,
                "--auth=trust",
                *locale_options,
                f"--lc-ctype={ctype_locale}",
            ],
            cwd="/",
            capture_output=True,
            text=True,
            **self._build_subprocess_options(),
        )
        if result.returncode:
            raise DaybriefError(f"Could not create the embedded database in {self.directory}:\n{result.stderr.strip()}")
        staging_directory.rename(self.directory)

    def _kill_orphans(self) -> None:
        """Kills the children of a killed server, which may still be writing to the data."""
        for process in filter(self.is_server_process, psutil.process_iter()):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _change_data_owner(self) -> None:
        """Changes the data's owner to Postgres's account, which changes when a system Postgres is installed."""
        owner = get_postgres_account()
        if os.geteuid() == 0 and self.directory.stat().st_uid != owner.pw_uid:
            for path in [*self.directory.rglob("*"), self.directory]:
                os.chown(path, owner.pw_uid, owner.pw_gid, follow_symlinks=False)

    def _get_binary_path(self, name: str) -> str:
        binary_path = self.ensure_binaries() / name
        for path, setting_name in ((binary_path, "DAYBRIEF_CACHE"), (self.directory, "DAYBRIEF_HOME")):
            inaccessible_directories = [directory for directory in path.parents if not directory.stat().st_mode & 0o001]
            if inaccessible_directories and os.geteuid() == 0:
                raise DaybriefError(
                    f"Postgres will not run as root, and its account, {get_postgres_account().pw_name}, "
                    f"cannot enter {inaccessible_directories[-1]}. "
                    f"Set {setting_name} to a folder outside it, or run Daybrief as an ordinary user."
                )
        return str(binary_path)

    def _build_subprocess_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"env": {"PATH": os.defpath, "LC_ALL": "C"}}
        if os.geteuid() == 0:
            options |= {
                "user": get_postgres_account().pw_uid,
                "group": get_postgres_account().pw_gid,
                "extra_groups": [],
            }
        return options
