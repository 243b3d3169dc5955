"""A page or item that exceeds a sandbox limit does not affect any other."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from crawler import sandbox
from crawler.sandbox import SandboxLimitError, run_in_sandbox_sync
from tests.support.mock_sites import build_rss_item, generate_article_text
from tests.support.processes import is_process_alive, wait_until


@pytest.fixture(autouse=True)
def short_cpu_limit(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_CPU_SECONDS", 1)


def wait_for_exit(pid):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        wait_until(lambda: not is_process_alive(process))


@pytest.mark.parametrize(
    "call", [(sum, range(10**12)), (bytearray, 10**9), (os.abort,)], ids=["time", "memory", "crash"]
)
def test_call_over_limit_fails_and_next_call_succeeds(call):
    with pytest.raises(SandboxLimitError):
        run_in_sandbox_sync(*call)
    assert run_in_sandbox_sync(len, "next") == 4


def test_exception_is_propagated_and_sandbox_process_is_reused():
    sandbox_pid = run_in_sandbox_sync(os.getpid)
    with pytest.raises(RuntimeError, match="invalid literal"):
        run_in_sandbox_sync(int, "x")
    assert run_in_sandbox_sync(os.getpid) == sandbox_pid != os.getpid()


def test_sandbox_process_killed_while_idle_is_replaced():
    sandbox_pid = run_in_sandbox_sync(os.getpid)
    os.kill(sandbox_pid, signal.SIGKILL)
    wait_for_exit(sandbox_pid)
    assert run_in_sandbox_sync(len, "next") == 4


def test_dead_fork_server_is_replaced():
    server_pid = run_in_sandbox_sync(os.getppid)
    os.kill(server_pid, signal.SIGKILL)
    wait_for_exit(server_pid)
    assert run_in_sandbox_sync(os.getppid) not in (server_pid, 1, os.getpid())


def test_sandbox_is_forked_from_single_threaded_process():
    assert psutil.Process(run_in_sandbox_sync(os.getppid)).num_threads() == 1


def test_fork_server_and_sandbox_exit_with_client():
    code = "import os; from crawler.sandbox import run_in_sandbox_sync as run; print(run(os.getpid), run(os.getppid))"
    output = subprocess.check_output([sys.executable, "-W", "error::DeprecationWarning", "-c", code], text=True)
    sandbox_pid, server_pid = map(int, output.split())
    wait_for_exit(sandbox_pid)
    wait_for_exit(server_pid)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_shutdown_signal_does_not_fail_call(signal_number):
    assert run_in_sandbox_sync(signal.raise_signal, signal_number) is None


def test_markup_over_limit_falls_back_to_plain_text_without_affecting_other_items(site, crawl_runner):
    site.publish_article("Ferry", generate_article_text("ferry"))
    site.routes["/notice"] = f"<p {' '.join(f'a{n}=1' for n in range(300_000))}>A notice.</p>"
    fonts = "".join(f'<p><font color="#{n:06x}">Line {n}.' for n in range(3900))
    site.items += [build_rss_item("Attributes", "/notice", text="A teaser."), build_rss_item("Fonts", text=fonts)]
    texts = {article.title: article.text for article in crawl_runner(site.feed_url)}
    assert texts == {
        "Ferry": generate_article_text("ferry"),
        "Attributes": "A teaser.",
        "Fonts": "\n".join(f"Line {n}." for n in range(3900)),
    }
