"""One kept connection to a key manager, over mutual TLS.

The HTTP library's errors can quote what arrived, which may be key, so none is chained, shown or logged.
"""

import json
import logging
import re
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn
from urllib.parse import quote

import httpx

from ese import limits
from ese.sources import SourceError, SourceMisconfigured, SourceUnavailable
from ese.sources.settings import Settings
from ese.text import shown

SIMULATOR_ORGANIZATION = "ese simulator: not physical key"

_WIRE_LOG = logging.getLogger("httpcore.http11")
_MAY_BE_KEY = re.compile(r"[\w+/]{10,}=+|[A-Za-z0-9+/]{20,}|[0-9A-Fa-f]{16,}")
_MAX_QUOTED = 200


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = field(repr=False)


class ConnectionLost(SourceUnavailable):
    """The manager may or may not have acted on the request."""


class Connection:
    def __init__(self, settings: Settings, timeout: float) -> None:
        context = _client_context(settings)
        self.simulated = _trusts_simulator(context)
        self.name = f"the key manager at {settings.url}"
        self._base = f"{settings.base_url}/{quote(settings.peer, safe='')}/"
        self._timeout = timeout
        self._answered = False
        self._client = httpx.Client(
            verify=context,
            trust_env=False,
            follow_redirects=False,
            timeout=timeout,
            limits=httpx.Limits(keepalive_expiry=60),
            headers={"Accept": "application/json", "Accept-Encoding": "identity"},
        )

    def close(self) -> None:
        self._client.close()

    def call(self, name: str, request: object = None) -> Reply:
        """GET, or POST if there is a request. A connection that drops is made again, once."""
        with suppress(ConnectionLost):
            return self._attempt(name, request)
        try:
            return self._attempt(name, request)
        except ConnectionLost:
            if self._answered:
                raise
        # In TLS 1.3 the client's handshake is over before its certificate is judged.
        raise SourceMisconfigured(
            f"{self.name} hung up without an answer, as it does when it refuses a certificate; "
            "check that this site's certificate is one that it accepts"
        )

    def _attempt(self, name: str, request: object) -> Reply:
        def quotes_no_reply(record: logging.LogRecord) -> bool:
            return ".failed" not in record.getMessage()

        _WIRE_LOG.addFilter(quotes_no_reply)
        try:
            return self._exchange(name, request)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            failure = self._explain(error)
        finally:
            _WIRE_LOG.removeFilter(quotes_no_reply)
        raise failure

    def _exchange(self, name: str, request: object) -> Reply:
        deadline = time.monotonic() + 3 * self._timeout
        with self._client.stream(
            "GET" if request is None else "POST",
            self._base + name,
            content=None if request is None else json.dumps(request),
            headers=None if request is None else {"Content-Type": "application/json"},
        ) as response:
            self._answered = True
            body = bytearray()
            for piece in response.iter_raw():  # raw, so that nothing can inflate
                body += piece
                if len(body) > limits.MAX_REPLY_BYTES:
                    raise SourceError(
                        f"{self.name} sent a reply of over {limits.MAX_REPLY_BYTES >> 20} MiB; "
                        "set fewer keys a request"
                    )
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("")
            return Reply(response.status_code, bytes(body))

    def _explain(self, error: BaseException) -> SourceError:
        cause: BaseException | None = error
        while cause and not isinstance(cause, OSError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(error, httpx.InvalidURL | UnicodeError):
            return SourceMisconfigured(f"{self.name} has no valid address; give https://HOST[:PORT]")
        if isinstance(error, httpx.TimeoutException):
            return SourceUnavailable(f"{self.name} did not answer in {self._timeout:g} s; try again later")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return SourceMisconfigured(
                f"{self.name} did not prove its identity ({cause.verify_message.rstrip('.')}); "
                "check the address and the CA certificate"
            )
        if isinstance(cause, ssl.SSLError) and not isinstance(
            cause, ssl.SSLEOFError | ssl.SSLZeroReturnError
        ):
            reason = (cause.reason or "no reason given").lower().replace("_", " ")
            if "certificate" in reason or "unknown ca" in reason:
                return SourceMisconfigured(
                    f"{self.name} refused this site's certificate ({reason}); use one that it accepts"
                )
            if not self._answered:
                return SourceMisconfigured(
                    f"{self.name} did not agree on TLS 1.2 or later ({reason}); "
                    "check the port and this site's certificate"
                )
        if isinstance(error, httpx.ConnectError):
            reason = cause.strerror if isinstance(cause, OSError) and cause.strerror else "no connection"
            return SourceUnavailable(f"cannot reach {self.name}: {reason}; check that it is running")
        return ConnectionLost(f"the connection to {self.name} broke; try again")


def _client_context(settings: Settings) -> ssl.SSLContext:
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


def _trusts_simulator(context: ssl.SSLContext) -> bool:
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


def quoted(words: str) -> str:
    """A server's words on one short line, with no control character and nothing that looks like key."""
    text = words[: 4 * _MAX_QUOTED].encode(errors="replace").decode()  # JSON allows lone surrogates
    return f'"{shown(_MAY_BE_KEY.sub("...", text)[:_MAX_QUOTED])}"'
