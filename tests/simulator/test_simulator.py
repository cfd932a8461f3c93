"""The simulator as the standard library's own client sees it."""

import http.client
import json
import shlex
import ssl
import subprocess
import sys
from base64 import b64decode
from contextlib import closing
from types import SimpleNamespace

import pytest

import ese
from ese.simulator import Simulator
from ese.sources.settings import Settings


def ask(site, call, request=None, certificate=True):
    settings = site.settings
    context = ssl.create_default_context(cafile=settings.ca)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    if certificate:
        context.load_cert_chain(settings.cert, settings.key)
    host = settings.url.removeprefix("https://")
    with closing(http.client.HTTPSConnection(host, context=context, timeout=10)) as connection:
        body = request and json.dumps(request)
        connection.request("POST" if body else "GET", f"/api/v1/keys/{settings.peer}/{call}", body)
        reply = connection.getresponse()
        is_json = reply.headers.get_content_type() == "application/json"
        return reply.status, json.load(reply) if is_json else reply.read()


def test_only_the_peer_gets_a_key_and_only_once(simulator):
    _, drawn = ask(simulator.a, "enc_keys?number=3&size=1024")
    assert [len(b64decode(entry["key"])) for entry in drawn["keys"]] == [128] * 3
    call = f"dec_keys?key_ID={drawn['keys'][1]['key_ID']}"
    assert ask(simulator.a, call)[0] == 400
    assert ask(simulator.b, call) == (200, {"keys": drawn["keys"][1:2]})
    assert ask(simulator.b, call)[0] == 400


def test_wants_a_certificate(simulator):
    with pytest.raises(OSError):
        ask(simulator.a, "status", certificate=False)
    assert not simulator.managers.calls


def test_quirks_show(simulate):
    link = simulate(quirks=["zero-stock", "ignore-query", "shuffle", "gone-401", "html-401", "numeric-ids"])
    status = ask(link.a, "status")[1]
    assert (status["stored_key_count"], status["slave_SAE_ID"]) == (0, 2)
    assert [len(b64decode(k["key"])) for k in ask(link.a, "enc_keys?number=3&size=1024")[1]["keys"]] == [32]
    drawn = ask(link.a, "enc_keys", {"number": 3})[1]["keys"]
    request = {"key_IDs": [{"key_ID": entry["key_ID"]} for entry in drawn]}
    assert ask(link.b, "dec_keys", request) == (200, {"keys": drawn[::-1]})
    status, body = ask(link.b, "dec_keys", request)
    assert status == 401 and body.startswith(b"<!doctype html>")


def test_both_directions_share_the_rate_up_to_the_capacity(simulate, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("ese.simulator.managers.time", clock)
    link = simulate(rate=2560, capacity=50)
    clock.monotonic = lambda: 1
    assert ask(link.a, "enc_keys", {"number": 6})[0] == 200
    assert ask(link.b, "enc_keys", {"number": 5})[0] == 503
    assert ask(link.b, "enc_keys", {"number": 4})[0] == 200
    clock.monotonic = lambda: 100
    assert ask(link.a, "status")[1]["stored_key_count"] == 50


def test_loses_every_second_reply(simulate):
    link = simulate(lose_every=2)
    assert ask(link.a, "enc_keys")[0] == 200
    with pytest.raises(OSError):
        ask(link.a, "enc_keys")


def test_refuses_malformed_requests(simulator):
    for request in ([1], {"number": "2"}, {"number": 129}, {"size": 12}, {"size": None}):
        assert ask(simulator.a, "enc_keys", request)[0] == 400


def test_certificates_outlive_a_restart(tmp_path):
    with Simulator(tmp_path) as link:
        before = link.a.settings.ca.read_bytes()
        assert link.a.settings.key.stat().st_mode & 0o077 == 0
    with Simulator(tmp_path) as link:
        assert link.a.settings.ca.read_bytes() == before
        assert ask(link.a, "status")[0] == 200


def test_says_what_stops_it(simulator, tmp_path):
    with pytest.raises(ese.Error, match="another port"):
        Simulator(tmp_path, port=simulator.a.server.server_address[1])
    with pytest.raises(ese.UsageError, match="shuffle"):
        Simulator(tmp_path, quirks=["shufle"])


def test_the_command_prints_how_to_reach_each_manager(tmp_path):
    command = [sys.executable, "-m", "ese", "simulate", tmp_path / "a link", "--port=0", "--rate=2Mbit/s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            for _ in "ab":
                words = shlex.split(process.stdout.readline())
                assert words[:3] == ["ese", "pool", "init"]
                given = dict(zip(words[3::2], words[4::2], strict=True))
                names = ("--kme", "--peer", "--ca", "--cert", "--key", "--kme-id")
                site = SimpleNamespace(settings=Settings(*(given[name] for name in names)))
                assert ask(site, "status")[1]["source_KME_ID"] == given["--kme-id"]
        finally:
            process.terminate()
