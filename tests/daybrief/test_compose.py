"""Checks how Compose resolves docker-compose.yml. No Docker engine is needed."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

COMPOSE_BINARY = shutil.which("docker-compose")


@pytest.mark.skipif(not COMPOSE_BINARY, reason="docker-compose is not on the PATH")
def test_secrets_are_passed_verbatim_and_env_settings_are_unquoted(tmp_path):
    password = "'pa$word ${x #1"
    shutil.copy(Path(__file__).parents[2] / "docker-compose.yml", tmp_path)
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=plain\nDAYBRIEF_OIDC_NAME='Example #1'\n")
    (tmp_path / ".env.secrets").write_text(f"DAYBRIEF_SMTP_PASSWORD={password}\n")
    output = subprocess.check_output([COMPOSE_BINARY, "config", "--format", "json"], cwd=tmp_path, text=True)
    actual = json.loads(output.replace("$$", "$"))["services"]["presentation"]["environment"]  # it prints each $ twice
    assert (actual["DAYBRIEF_SMTP_PASSWORD"], actual["DAYBRIEF_OIDC_NAME"]) == (password, "Example #1")
