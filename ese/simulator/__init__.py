"""A pair of ETSI GS QKD 014 key managers on loopback, for tests and demonstrations.

Their key comes from the system's generator, and clients never report it as physical.
"""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ese.errors import Error
from ese.simulator.managers import KME_IDS, QUIRKS, Behaviour, Managers
from ese.simulator.server import CA_FILE, LOOPBACK, Server, certificate_paths, provide_certificates
from ese.sources.settings import Settings
from ese.storage.names import check_not_url

__all__ = ["QUIRKS", "Simulator"]


@dataclass(frozen=True)
class Site:
    settings: Settings
    server: Server


class Simulator:
    """Runs from its making until `close`: `with Simulator(folder, rate=1e6) as link: link.a.settings`.

    Keywords are the fields of `Behaviour`. The managers listen on `port` and the next, or on free ports.
    """

    def __init__(self, folder: str | os.PathLike[str], *, port: int = 0, **behaviour: Any) -> None:
        check_not_url(folder)
        self.folder = Path(folder).absolute()
        self.behaviour = Behaviour(**behaviour)
        self.managers = Managers(self.behaviour)
        provide_certificates(self.folder, KME_IDS, self.managers.sae_ids)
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
            f"https://{LOOPBACK}:{server.server_address[1]}",
            sae_ids[1 - site],
            self.folder / CA_FILE,
            *certificate_paths(self.folder, sae_ids[site]),
            kme_id=KME_IDS[site],
            one_batch="one-batch" in self.behaviour.quirks,
        )
        return Site(settings, server)
