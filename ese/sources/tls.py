"""Mutual TLS with a key manager, and what its certificates say."""

import ssl
from typing import Any, NoReturn

from ese.sources.interface import SourceMisconfigured
from ese.sources.replies import quoted
from ese.sources.settings import Settings
from ese.text import shown

SIMULATOR_ORGANIZATION = "ese simulator: not physical key"


def client_context(settings: Settings) -> ssl.SSLContext:
    # Not create_default_context(), which writes session secrets to $SSLKEYLOGFILE.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    for path in filter(None, (settings.ca, settings.cert, settings.key)):
        try:
            path.open("rb").close()  # OpenSSL would not say which file
        except OSError as error:
            raise SourceMisconfigured(
                f"cannot read {shown(path)}: {error.strerror}; the key manager's settings need this file"
            ) from None
    try:
        context.load_verify_locations(settings.ca)
    except ssl.SSLError:
        raise SourceMisconfigured(
            f"{shown(settings.ca)} holds no certificate; give the key manager's CA in PEM form"
        ) from None
    try:
        context.load_cert_chain(settings.cert, settings.key, password=_refuse_passphrase)
    except ssl.SSLError:
        raise SourceMisconfigured(
            f"{shown(settings.cert)} and {shown(settings.key or settings.cert)} are not a certificate "
            "and its private key; give both in PEM form"
        ) from None
    if settings.kme_id is not None:
        context.sslsocket_class = _socket_for(settings.kme_id, settings.url)
    return context


def _socket_for(kme_id: str, url: str) -> type[ssl.SSLSocket]:
    """The check is part of the handshake, so no request can go out without it."""

    class Socket(ssl.SSLSocket):
        def do_handshake(self, block: bool = False) -> None:
            super().do_handshake(block)
            if kme_id not in (found := names(self.getpeercert() or {})):
                self.close()
                raise SourceMisconfigured(
                    f"the key manager at {url} has a certificate for {quoted(', '.join(found))}, "
                    f"not {quoted(kme_id)}; check the address and the KME id"
                )

    return Socket


def trusts_simulator(context: ssl.SSLContext) -> bool:
    """A simulator is reachable only through its own CA, so this is known before any key is drawn."""
    return any(SIMULATOR_ORGANIZATION in _subject(ca, "organizationName") for ca in context.get_ca_certs())


def names(certificate: dict[str, Any]) -> list[str]:
    """Every name under which a certificate identifies its holder."""
    others = [name for kind, name in certificate.get("subjectAltName", ()) if kind in ("DNS", "URI")]
    return _subject(certificate, "commonName") + others


def _subject(certificate: dict[str, Any], field: str) -> list[str]:
    return [value for part in certificate["subject"] for name, value in part if name == field]


def _refuse_passphrase() -> NoReturn:
    raise SourceMisconfigured(
        "the private key has a passphrase, which an unattended fill cannot type; "
        "make a copy without one by `openssl pkey`, that only you can read"
    )
