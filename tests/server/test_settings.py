"""Settings as they really come: from files with stray whitespace, misspelt, and in Kubernetes."""

import re

import pytest

from common.errors import MienError
from server.services import Services
from server.settings import Settings, load_settings
from tests.support import Mien

KEY = "a key of the operator's"
VALUES = {
    "api_key": KEY,
    "home": "/no/such/home",
    "models": "/no/such/models",
    "host": "0.0.0.0",
    "port": "8001",
    "device": "cpu",
    "log_format": "json",
    "max_calls": "3",
    "database_url": "postgresql://mien@database/mien",
    "public_url": "https://mien.example",
    "webhook_url": "https://mien.example/hook",
    "webhook_secret": "whsec_" + "A" * 32,
    "turn_secret": "the relay's own secret",
    "media_ports": "20000-20099",
    "checks_off": "replay",
}


@pytest.fixture
def loaded(monkeypatch):
    def load(variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"MIEN_{name.upper()}", value)
        return load_settings()

    return load


@pytest.mark.parametrize("form", ["{} ", "{}\r", " \t{}\r\n", "{}\xa0"])
def test_whitespace_around_a_value_is_dropped(loaded, form):
    assert loaded(VALUES) == loaded({name: form.format(x) for name, x in VALUES.items()})


def test_a_value_of_whitespace_alone_is_not_set(loaded):
    names = Settings.model_fields
    assert loaded(dict.fromkeys(names, "")) == loaded(dict.fromkeys(names, " \r"))


def test_a_key_with_a_cr_lets_its_owner_in(loaded, tmp_path):
    services = Services(loaded({"home": str(tmp_path), "api_key": f"{KEY}\r"}))
    assert services.credentials.authorise(KEY, ["admin"], None).name == "MIEN_API_KEY"


@pytest.mark.parametrize("key", [f"{KEY}\n{KEY}", f"\u200b{KEY}", f"“{KEY}”", "short" + " " * 20])
def test_a_key_that_nobody_could_send_is_refused_and_not_printed(loaded, key):
    with pytest.raises(MienError, match="MIEN_API_KEY") as refusal:
        loaded({"api_key": key})
    assert KEY not in refusal.value.message


def test_an_installation_that_was_made_with_whitespace_still_opens(loaded, tmp_path):
    (home := tmp_path / "data\r").mkdir()
    assert loaded({"home": str(home), "secret_key": "s" * 31 + "\r"}).home == home


def test_an_unknown_variable_is_named_with_the_nearest_and_the_command_runs(tmp_path):
    misspelt = {
        "MIEN_APIKEY": "MIEN_API_KEY",
        "MIEN_KEEP_SESSION_DAYS": "MIEN_KEEP_SESSIONS_DAYS",
        "MIEN_MEDIA_PORT": "MIEN_MEDIA_PORTS",
        "mien_webook_url": "MIEN_WEBHOOK_URL",
    }
    done = Mien(tmp_path, **dict.fromkeys(misspelt, KEY)).run("keys", "--json", expect=0)
    named = [re.findall(r"mien_\w+", line, re.IGNORECASE) for line in done.stderr.splitlines()]
    assert dict(named) == misspelt and KEY not in done.stderr


def test_the_variables_of_kubernetes_and_of_the_example_are_no_mistake(loaded, caplog):
    links = {
        "SERVICE_HOST": "10.0.0.11",
        "SERVICE_PORT": "80",
        "SERVICE_PORT_HTTP": "80",
        "PORT": "tcp://10.0.0.11:80",
        "PORT_80_TCP": "tcp://10.0.0.11:80",
        "PORT_80_TCP_ADDR": "10.0.0.11",
        "PORT_20000_UDP_PROTO": "udp",
    }
    others = {f"POOL_{name}": value for name, value in links.items()}
    assert loaded({**links, **others, "URL": "http://localhost", "CORPUS": "/x"}).port == 8000
    assert not caplog.records


def test_a_keys_name_takes_no_hidden_character_and_an_old_one_is_printed_harmless(tmp_path):
    mien = Mien(tmp_path)
    name = "desk \u202e1"
    assert "U+202E" in mien.run("keys", "create", name, expect=2).stderr
    key_id, _ = Services(load_settings(home=tmp_path)).credentials.issue("agent", name, None)
    for command in (["keys"], ["keys", "revoke", key_id]):
        assert r"desk \u202e1" in mien.run(*command, expect=0).stdout


def test_a_server_reports_a_bad_database_before_its_slow_work_on_the_models(tmp_path):
    no_gpu = {"MIEN_DEVICE": "cuda", "CUDA_VISIBLE_DEVICES": ""}
    mien = Mien(tmp_path, MIEN_DATABASE_URL="mysql:///mien", MIEN_SECRET_KEY="s" * 32, **no_gpu)
    assert "MIEN_DATABASE_URL" in mien.run("serve", "--port", 0, expect=2).stderr
