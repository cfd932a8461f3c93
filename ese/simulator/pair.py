"""Starts and stops the two managers, and tells each site how to reach its own."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ese.errors import Error
from ese.simulator import certificates
from ese.simulator.behaviour import Behaviour
from ese.simulator.managers import KME_IDS, Managers
from ese.simulator.server import Server
from ese.sources.settings import Settings
from ese.storage.names import check_not_url


@dataclass(frozen=True)
class Site:
    sae_id: str
    settings: Settings
    server: Server

    @property
    def init_options(self) -> list[str]:
        """What follows `ese pool init` at this site."""
        settings = self.settings
        options = {
            "--kme": settings.url,
            "--kme-id": settings.kme_id,
            "--peer": settings.peer,
            "--ca": settings.ca,
            "--cert": settings.cert,
            "--key": settings.key,
        }
        return [str(word) for pair in options.items() for word in pair] + ["--one-batch"] * settings.one_batch


class Simulator:
    """Runs from its making until `close`: `with Simulator(folder, rate=1e6) as link: link.a.settings`.

    Keywords are the fields of `Behaviour`. The managers listen on `port` and the next, or on free ports.
    """

    def __init__(self, folder: str | os.PathLike[str], *, port: int = 0, **behaviour: Any) -> None:
        check_not_url(folder)
        self.folder = Path(folder).absolute()
        self.behaviour = Behaviour(**behaviour)
        self.managers = Managers(self.behaviour)
        certificates.provide(self.folder, KME_IDS, self.managers.sae_ids)
        with ExitStack() as running:
            self.a, self.b = (self._start(site, port and port + site, running) for site in (0, 1))
            self._running = running.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._running.close()

    def lose_replies(self, call: str, count: int = 1) -> None:
        """The next `count` calls of "enc_keys" or "dec_keys" use up their key and get no reply."""
        self.managers.lose[call] += count

    def be_busy(self, count: int = 1) -> None:
        """The next `count` requests for key get 503."""
        self.managers.busy = count

    def _start(self, site: int, port: int, running: ExitStack) -> Site:
        try:
            server = Server(self.managers, site, self.folder, port)
        except OSError as error:
            raise Error(
                f"cannot serve on port {port}: {error.strerror}; try another port or a new folder"
            ) from None
        running.callback(server.stop)
        sae_ids = self.managers.sae_ids
        settings = Settings(
            f"https://{certificates.LOOPBACK}:{server.server_address[1]}",
            sae_ids[1 - site],
            self.folder / certificates.CA_FILE,
            *certificates.paths(self.folder, sae_ids[site]),
            kme_id=KME_IDS[site],
            one_batch="one-batch" in self.behaviour.quirks,
        )
        return Site(sae_ids[site], settings, server)
