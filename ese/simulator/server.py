"""One simulated manager's HTTPS server, and the certificates that it needs."""

import json
import os
import socket
import ssl
import threading
from collections.abc import Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

import trustme

from ese import limits
from ese.errors import FileError
from ese.simulator.managers import KME_IDS, Managers
from ese.sources.connection import SIMULATOR_ORGANIZATION, names
from ese.storage.files import file_errors, new_file
from ese.text import shown

LOOPBACK = "127.0.0.1"
CA_FILE = "simulator-ca.pem"
_POLL_SECONDS = 0.02  # how long stopping takes


def certificate_paths(folder: Path, holder: str) -> tuple[Path, Path]:
    """A holder's certificate and private key."""
    return folder / f"simulator-{holder}.pem", folder / f"simulator-{holder}.key"


def provide_certificates(folder: Path, servers: Sequence[str], clients: Sequence[str]) -> None:
    """Makes a CA, named as a simulator's. A whole set from an earlier run is kept."""
    holders = [*servers, *clients]
    files = [folder / CA_FILE, *(path for holder in holders for path in certificate_paths(folder, holder))]
    with file_errors(folder, "write"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        present = [path.exists() for path in files]
    if all(present):
        return
    if any(present):
        raise FileError(f"{shown(folder)} holds other certificates of a simulator; name a new folder")
    authority = trustme.CA(path_length=0, organization_name=SIMULATOR_ORGANIZATION)  # its key is not stored
    contents = [authority.cert_pem]
    for holder in holders:
        issued = authority.issue_cert(LOOPBACK if holder in servers else holder, common_name=holder)
        contents += [issued.cert_chain_pems[0], issued.private_key_pem]
    for path, content in zip(files, contents, strict=True):
        with new_file(path) as file:
            file.write(content.bytes())


class Server(ThreadingTCPServer):
    allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, managers: Managers, site: int, folder: Path, port: int) -> None:
        self.managers, self.site = managers, site
        self.connections = 0
        self._open: set[ssl.SSLSocket] = set()
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.minimum_version = ssl.TLSVersion.TLSv1_2
        self._context.verify_mode = ssl.CERT_REQUIRED
        self._context.load_verify_locations(folder / CA_FILE)
        self._context.load_cert_chain(*certificate_paths(folder, KME_IDS[site]))
        super().__init__((LOOPBACK, port), _Handler)
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        for connection in self._open.copy():
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath TLS, which its thread is using
        self.server_close()

    def get_request(self) -> tuple[ssl.SSLSocket, Any]:
        plain, address = super().get_request()
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or replies wait for a delayed ACK
        connection = self._context.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
        self._open.add(connection)
        self.connections += 1
        return connection, address

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):
                request.do_handshake()
                if "silent-refusal" not in self.managers.behaviour.quirks or self._knows(request):
                    super().finish_request(request, client_address)
                return
            with suppress(OSError):  # closing on unread bytes would reset the connection and lose the alert
                socket.socket.shutdown(request, socket.SHUT_WR)
                while os.read(request.fileno(), 1 << 16):
                    pass
        finally:
            self._open.discard(request)

    def _knows(self, connection: Any) -> bool:
        return self.managers.sae_ids[self.site] in names(connection.getpeercert())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = 1 << 16  # headers and body leave together
    server: Server

    def do_GET(self) -> None:
        self._answer(None)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if length.isdecimal() and len(length) < 10 and int(length) <= limits.MAX_REPLY_BYTES:
            self._answer(self.rfile.read(int(length)))
        else:
            self.send_error(413)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""

    def _answer(self, body: bytes | None) -> None:
        managers = self.server.managers
        answer = managers.answer(self.server.site, names(self.connection.getpeercert()), self.path, body)
        if answer is None or "hang-up" in managers.behaviour.quirks:
            self.close_connection = True
        if answer is None:
            return
        status, reply = answer
        kind, text = (
            ("text/html", reply) if isinstance(reply, str) else ("application/json", json.dumps(reply))
        )
        content = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)
