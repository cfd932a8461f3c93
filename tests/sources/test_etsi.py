"""The ETSI GS QKD 014 client, over real mutual TLS."""

import logging
import ssl
import threading
import traceback
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import replace
from random import Random

import pytest
from cryptography.hazmat.primitives import serialization

import ese
from ese import limits
from ese.simulator import QUIRKS, server
from ese.sources.etsi import Etsi014, Settings

KEY, OTHER = (b64encode(Random(seed).randbytes(32)).decode() for seed in (1, 2))
PLENTY = 1 << 20


@pytest.fixture
def connect():
    with ExitStack() as clients:

        def connect(site, timeout=10, patience=0.1, **changes):
            settings = replace(site.settings, **changes)
            return clients.enter_context(Etsi014(settings, timeout=timeout, patience=patience))

        yield connect


def always_answer(link, status, body):
    """Every request for key gets this reply."""
    honest = link.managers.answer
    link.managers.answer = lambda *request: honest(*request) if "status" in request[2] else (status, body)


def keys(*pairs):
    return {"keys": [{"key_ID": key_id, "key": key} for key_id, key in pairs]}


def draw(source, size):
    drawn = {}
    while (left := size - sum(map(len, drawn.values()))) > 0:
        batch = source.new_keys(left)
        assert batch
        drawn |= batch
    return drawn


def assert_tells_no_key(error):
    assert KEY[:16] not in "".join(traceback.format_exception(error)) + repr(error)
    assert error.__context__ is None and error.__cause__ is None
    assert str(error).isprintable()


def test_key_goes_both_ways_in_batches_on_one_connection(simulator, connect):
    a, b = connect(simulator.a), connect(simulator.b)
    for sender, receiver in ((a, b), (b, a)):
        drawn = draw(sender, 300 * 32)
        assert len(set(drawn.values())) == 300
        assert receiver.keys_by_id(list(drawn)) == drawn
    assert simulator.managers.calls == {"status": 2, "enc_keys": 6, "dec_keys": 6}
    assert simulator.a.server.connections == simulator.b.server.connections == 1


SERVERS = {
    "standard": {"key_bits": 352},
    "commercial": {"min_key_bits": 128, "max_key_bits": 256, "keys_per_request": 1, "capacity": 100},
    "qkd_kme_server": {
        "min_key_bits": 256,
        "keys_per_request": 10,
        "quirks": ["wrong-status", "numeric-ids", "not-found"],
    },
    "reference": {"key_bits": 1024, "min_key_bits": 1024, "keys_per_request": 5, "quirks": ["zero-limits"]},
    "small stock": {"capacity": 3, "quirks": ["zero-limits"]},
    "small stock and 404": {"capacity": 3, "quirks": ["zero-limits", "not-found"]},
    "every quirk": {"quirks": list(QUIRKS)},
} | {quirk: {"quirks": [quirk]} for quirk in QUIRKS}


@pytest.mark.parametrize("name", SERVERS)
def test_copes_with(name, simulate, connect):
    link = simulate(**SERVERS[name])
    a, b = connect(link.a, patience=5), connect(link.b)
    for _ in range(2):
        drawn = a.new_keys(PLENTY)
        assert {8 * len(key) for key in drawn.values()} == {link.behaviour.key_bits}
        assert list(b.keys_by_id(list(drawn)).items()) == list(drawn.items())
    with pytest.raises(ese.KeyGone):
        b.keys_by_id(list(drawn))


def test_overrides_beat_the_status(simulate, connect):
    link = simulate(keys_per_request=500, quirks=["zero-limits"])
    drawn = connect(link.a, key_bits=512, keys_per_request=300).new_keys(PLENTY)
    assert [len(key) for key in drawn.values()] == [64] * 300


@pytest.mark.parametrize("quirk", ["ignore-request", "zero-stock"])
def test_a_key_size_that_is_not_served_is_named(quirk, simulate, connect):
    with pytest.raises(ese.SourceMisconfigured, match="key size"):
        connect(simulate(max_key_bits=256, quirks=[quirk]).a, key_bits=1024).new_keys(384)


def test_a_destroyed_batch_is_gone(simulate, connect):
    link = simulate(quirks=["one-batch", "gone-401", "html-401"])
    a, b = connect(link.a), connect(link.b)
    first, second = a.new_keys(64), a.new_keys(64)
    with pytest.raises(ese.KeyGone):
        b.keys_by_id(list(first))
    assert b.keys_by_id(list(second)) == second


@pytest.mark.parametrize("quirks", [[], ["empty-400"], ["not-found"]])
def test_a_dry_manager_gives_nothing_and_recovers(quirks, simulate, connect):
    link = simulate(rate=0, quirks=quirks)
    a = connect(link.a)
    assert not a.new_keys(PLENTY)
    assert link.managers.calls["enc_keys"] < 10
    link.behaviour.rate = None
    assert len(a.new_keys(PLENTY)) == 128


def test_backs_off_from_a_busy_manager(simulator, connect):
    simulator.be_busy(2)
    drawn = connect(simulator.a, patience=10).new_keys(PLENTY)
    simulator.be_busy(2)
    assert connect(simulator.b, patience=10).keys_by_id(list(drawn)) == drawn != {}


def test_key_that_came_before_a_failure_is_kept(simulator, connect):
    drawn = connect(simulator.a).new_keys(PLENTY)
    b, honest = connect(simulator.b, keys_per_request=50), simulator.managers.answer
    simulator.managers.answer = lambda *r: (503, {}) if simulator.managers.calls["dec_keys"] else honest(*r)
    with pytest.raises(ese.SourceUnavailable, match="503"):
        b.keys_by_id(list(drawn))
    simulator.managers.answer = honest
    assert b.keys_by_id(list(drawn)) == drawn


def test_a_lost_reply_only_wastes_key(simulator, connect):
    a, b = connect(simulator.a), connect(simulator.b)
    simulator.lose_replies("enc_keys", 3)
    with pytest.raises(ese.SourceUnavailable):
        a.new_keys(64)
    drawn = a.new_keys(64)
    assert len(drawn) == 2
    simulator.lose_replies("dec_keys")
    with pytest.raises(ese.KeyGone):
        b.keys_by_id(list(drawn))


@pytest.mark.parametrize("quirks", [[], ["silent-refusal"], ["html-401", "gone-401"]])
def test_is_refused_with_a_wrong_certificate(quirks, simulate, connect):
    link = simulate(quirks=quirks)
    for wrong in (simulate().a.settings, link.b.settings):
        client = connect(link.a, cert=wrong.cert, key=wrong.key)
        with pytest.raises(ese.SourceMisconfigured, match="certificate"):
            client.new_keys(32)
        with pytest.raises(ese.SourceMisconfigured, match="certificate"):
            client.keys_by_id(["id"])


def test_sends_nothing_to_a_wrong_server(simulate, connect):
    link, impostor = simulate(), simulate()
    for changes, cause in [
        ({"url": impostor.a.settings.url}, "did not prove its identity"),
        ({"url": link.a.settings.url.replace("127.0.0.1", "localhost")}, "Hostname mismatch"),
        ({"url": link.b.settings.url}, 'for "kme-b", not "kme-a"'),
    ]:
        with pytest.raises(ese.SourceMisconfigured, match=cause):
            connect(link.a, **changes).new_keys(32)
    assert not link.managers.calls and not impostor.managers.calls


def test_a_wrong_peer_is_not_taken_for_lost_key(simulator, connect):
    client = connect(simulator.a, peer="nobody")
    for call in (client.check, lambda: client.new_keys(64), lambda: client.keys_by_id(["x", "y"])):
        with pytest.raises(ese.SourceMisconfigured, match="SAE id"):
            call()


def test_ids_stay_text_in_the_url(simulator, connect):
    simulator.managers.sae_ids = ("sae-a", "../b c/ü?x=%41#")
    assert connect(simulator.a, peer="../b c/ü?x=%41#").new_keys(32)


def test_a_stopped_manager_is_worth_trying_again(simulator, connect):
    client = connect(simulator.a)
    client.check()
    simulator.close()
    with pytest.raises(ese.SourceUnavailable, match="cannot reach"):
        client.new_keys(32)


def test_times_out(simulator, connect):
    done = threading.Event()
    simulator.managers.answer = lambda *request: done.wait(10) and None
    with pytest.raises(ese.SourceUnavailable, match="did not answer"):
        connect(simulator.a, timeout=0.1).check()
    done.set()


def test_ignores_the_environment(simulate, connect, monkeypatch, tmp_path):
    link, other = simulate(), simulate()
    monkeypatch.setenv("SSLKEYLOGFILE", str(tmp_path / "secrets"))
    monkeypatch.setenv("HTTPS_PROXY", other.a.settings.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(link.a.settings.ca))
    for name in ("NO_PROXY", "no_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    assert connect(link.a).new_keys(32)
    with pytest.raises(ese.SourceMisconfigured, match="identity"):
        connect(link.a, ca=other.a.settings.ca).check()
    assert not (tmp_path / "secrets").exists() and not other.a.server.connections


def test_follows_no_redirect(simulator, connect, monkeypatch):
    reply = f"HTTP/1.1 307 X\r\nLocation: {simulator.b.settings.url}\r\nContent-Length: 0\r\n\r\n".encode()
    monkeypatch.setattr(server._Handler, "_answer", lambda self, body: self.wfile.write(reply))
    with pytest.raises(ese.SourceMisconfigured, match="307"):
        connect(simulator.a).new_keys(32)
    assert not simulator.b.server.connections


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"keys": [{"key": "' + KEY, "list of keys"),
        ("[" * 100_000, "list of keys"),
        ({"keys": [KEY]}, "list of keys"),
        (keys(("a", KEY), ("a", OTHER)), "one id"),
        (keys(("a", KEY), ("b", KEY)), "same key twice"),
        (keys(("a", KEY), ("b", OTHER), ("c", KEY)), "asked for"),
        (keys(("a", KEY + "é")), "base64"),
        (keys(("a", None)), "base64"),
        (keys(("a", "")), "0 bits"),
        (keys(("a", "A" * 44)), "repeated"),
        (keys(("\x1b", KEY)), "key id"),
        (keys(("a" * 256, KEY)), "key id"),
        (KEY * (limits.MAX_REPLY_BYTES // 40), "over 16 MiB"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_refuses_a_bad_reply(body, cause, simulator, connect):
    always_answer(simulator, 200, body)
    with pytest.raises(ese.SourceError, match=cause) as drawing:
        connect(simulator.a).new_keys(64)
    with pytest.raises(ese.SourceError, match=cause) as collecting:
        connect(simulator.b).keys_by_id(["a", "b"])
    assert_tells_no_key(drawing.value)
    assert_tells_no_key(collecting.value)


def test_refuses_key_from_an_earlier_reply(simulator, connect):
    always_answer(simulator, 200, keys(("a", KEY)))
    client = connect(simulator.a)
    assert len(client.new_keys(32)) == 1
    for call in (lambda: client.new_keys(32), lambda: client.keys_by_id(["a"])):
        with pytest.raises(ese.SourceError, match="same key twice"):
            call()


def test_a_servers_words_are_made_safe(simulator, connect):
    always_answer(simulator, 500, {"message": f"\x1b[2Jlost\n{KEY}\ud800" + " on" * 1000})
    with pytest.raises(ese.SourceUnavailable, match="lost") as caught:
        connect(simulator.a).new_keys(32)
    assert_tells_no_key(caught.value)
    assert len(str(caught.value)) < 400


def test_key_is_in_no_repr_or_log(simulator, connect, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    always_answer(simulator, 200, keys(("a", KEY)))
    client = connect(simulator.a)
    drawn = client.new_keys(32)
    assert repr(drawn["a"]) not in f"{drawn} {drawn.items()} {drawn.values()} {client} {vars(client)}"
    broken = f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{KEY}\r\n".encode()
    monkeypatch.setattr(server._Handler, "_answer", lambda self, body: self.wfile.write(broken))
    with pytest.raises(ese.SourceUnavailable) as caught:
        client.new_keys(32)
    assert_tells_no_key(caught.value)
    assert caplog.text and KEY[:16] not in caplog.text


def test_simulated_key_is_never_physical(simulate, connect, monkeypatch):
    assert not connect(simulate().a, physical=True).physical
    monkeypatch.setattr("ese.simulator.server.SIMULATOR_ORGANIZATION", "A vendor")
    vendor = simulate()
    assert connect(vendor.a, physical=True).physical
    assert not connect(vendor.a).physical


def test_speaks_tls_1_2(simulator, connect):
    simulator.a.server._context.maximum_version = ssl.TLSVersion.TLSv1_2
    assert connect(simulator.a).new_keys(32)


def test_bad_certificate_files_are_named(simulator, connect, tmp_path):
    settings, locked = simulator.a.settings, tmp_path / "locked.key"
    locked.write_bytes(
        serialization.load_pem_private_key(settings.key.read_bytes(), None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(b"word"),
        )
    )
    for changes, cause in [
        ({"cert": tmp_path / "absent"}, "cannot read .*absent"),
        ({"ca": settings.key}, "holds no certificate"),
        ({"key": simulator.b.settings.key}, "its private key"),
        ({"key": locked}, "passphrase"),
    ]:
        with pytest.raises(ese.SourceMisconfigured, match=cause):
            connect(simulator.a, **changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"url": url}
        for url in ("http://kme", "kme", "https://", "https://u:p@kme", "https://kme:x", "https://k?")
    ]
    + [{"peer": ".."}, {"peer": ""}, {"key_bits": 32}, {"key_bits": 257}, {"keys_per_request": 0}],
    ids=str,
)
def test_refuses_settings(changes):
    with pytest.raises(ese.UsageError):
        Settings(**{"url": "https://kme", "peer": "b", "ca": "ca", "cert": "cert"} | changes)


def test_settings_survive_json():
    settings = Settings("https://kme/api/v1/keys/", "b", "ca", "cert", key_bits=512, one_batch=True)
    assert Settings.from_json(settings.to_json()) == settings
    assert settings.ca.is_absolute() and settings.base_url == "https://kme/api/v1/keys"
    with pytest.raises(ese.SourceMisconfigured):
        Settings.from_json("[]")


def test_404_for_a_wrong_peer_is_neither_a_dry_manager_nor_lost_key(simulate, connect):
    stranger = connect(simulate(quirks=["not-found"]).a, peer="nobody")
    for ask in (lambda: stranger.new_keys(32), lambda: stranger.keys_by_id(["x"])):
        with pytest.raises(ese.SourceMisconfigured, match="SAE id"):
            ask()
