"""A key pool as its user sees it: making, finding and opening one."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn, Self

from ese.errors import PoolError
from ese.pool.fed.ownership import abandon
from ese.pool.fed.state import erase_samples, has_fed_pool, note_fed_pool
from ese.pool.fed.stock import StockLevel
from ese.pool.keys import Keys
from ese.pool.store import Store
from ese.pool.store.database import DRAFT, LEDGER, LOCK, create_database, is_upgraded, pool_error, pool_errors
from ese.pool.store.keyfile import read_key_file
from ese.pool.store.segments import Segments
from ese.storage.files import explain, is_file, make_folder
from ese.storage.locks import locked
from ese.storage.names import check_not_url
from ese.storage.scratch import sweep_work_folders
from ese.system.memory import check_room_for_numpy
from ese.system.wiping import wiped_in_turn
from ese.text import StrPath, shown

if TYPE_CHECKING:
    from ese.sources import KeySource


class PoolStatus(NamedTuple):
    """Bytes count key that files can name, so they agree with the files' `key_bytes`."""

    leases: int
    spent_bytes: int
    imported_bytes: int
    burned_bytes: int
    held_bytes: int


class KeyPool:
    """A directory of key and its ledger. Get one from `create` or `open`, and close it or use it in `with`.

    A local pool makes key as files need it, and a `fed` one spends a stock that is filled ahead.
    Threads and forks may share the object, and other processes may open the same `path`.
    """

    def __init__(self, keys: Keys, source: "KeySource | None" = None) -> None:
        self._keys = keys
        self.path = keys.path  # absolute
        self.fed = keys.fed
        self.source = source
        if source is not None:
            keys.check_fed()
        with keys.store.reading() as records:
            from_format_1 = self.fed and not is_upgraded(records.sql)
        if from_format_1:
            erase_samples()

    @classmethod
    def create(
        cls,
        path: StrPath,
        source: "KeySource | None" = None,
        *,
        fed: bool = False,
        settings: str | None = None,
    ) -> Self:
        """Make a pool in a new or empty directory. Without further arguments it is local.

        It is fed if given a `source` or a key manager's `settings` (`Settings.to_json()`, which the pool
        stores) for a `Link` to fill it from, or `fed=True` for `fill_from`.
        """
        check_not_url(path)
        fed = fed or source is not None or settings is not None
        if not _make_pool(Path(path).absolute(), fed):
            raise PoolError(f"{shown(path)} is a key pool already; use it, or name a new directory")
        pool = cls.open(path, source)
        if settings is not None:
            pool.connect(settings)
        return pool

    @classmethod
    def open(cls, path: StrPath, source: "KeySource | None" = None) -> Self:
        """Open an existing pool, or raise PoolError. `source` is for a `Link`, and is not stored."""
        check_not_url(path)
        directory = Path(path).absolute()
        with pool_errors(directory, writing=False):
            if not _is_pool(directory):
                raise PoolError(
                    f"there is no key pool at {shown(path)}; "
                    "name the right one with --pool, or make one with `ese pool init`"
                )
        store = Store(directory)
        try:
            store.recover()
            sweep_work_folders(directory)
            return cls(Keys(store), source)
        except BaseException:
            store.database.close()
            raise

    @staticmethod
    def default_path() -> Path:
        """Where the user's default pool lies, if there is one."""
        import platformdirs

        return platformdirs.user_data_path("ese") / "pool"

    @classmethod
    def create_default(cls) -> bool:
        """Make the default pool, a local one, unless it exists. Returns whether this call made it."""
        with pool_errors(path := cls.default_path(), writing=False):
            if not _is_pool(path) and has_fed_pool():
                raise PoolError(
                    "you have set up a fed pool, so no local one is made in its place; "
                    "name it with --pool or ESE_POOL, or make a local pool with `ese pool init`"
                )
        return _make_pool(path)

    def close(self) -> None:
        """Release the ledger. All that was done is already on disk."""
        self._keys.store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"KeyPool({str(self.path)!r})"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a KeyPool cannot be pickled; send its path, and open it there")

    @property
    def physical(self) -> bool:
        """Whether there is stock, and all of it is from a physical source."""
        return self.fed and 0 < (level := self.stock_level()).stock_bytes == level.physical_bytes

    def fill_from(self, path: StrPath, role: str, physical: bool = False) -> int:
        """Stock all of a file of raw key, to "send" or "receive" with, or none. Returns the bytes of key.

        Give the same file to both sites, in opposite roles. `physical` is your word that it is from a
        physical source. Key that was stocked before raises KeySeenBefore.
        """
        check_room_for_numpy()
        from ese.pool.fed.rawkey import fill_from

        check_not_url(path)
        return fill_from(self._keys.stock, path, role, physical)

    def abandon(self) -> int:
        """Give up all stock and pending key, which then only decrypts. Returns its bytes.

        In a copy of a pool, this leaves the original as it is.
        """
        self._keys.check_fed()
        return abandon(self._keys.store)

    def connect(self, settings: str) -> None:
        """Replace a fed pool's key-manager settings by these, from `Settings.to_json()`. Its key stays."""
        self._keys.check_fed()
        with self._keys.store.writing() as records:
            records.stock.set_settings(settings)

    def stock_level(self) -> StockLevel:
        """A fed pool's unspent key, and how fast it comes and goes."""
        return self._keys.stock.level()

    def status(self) -> PoolStatus:
        """The totals of key spent, imported, burned and held."""
        with self._keys.store.reading() as records:
            leases, spent, imported, burned = records.totals()
            acquired = records.stock.amounts().stocked if self.fed else spent
        return PoolStatus(leases, spent, imported, burned, held_bytes=acquired + imported - burned)

    def import_key(self, path: StrPath) -> int:
        """Add all of an export's key or none. It will only decrypt. Returns the bytes that were new here."""
        check_not_url(path)
        return self._keys.store.add(wiped_in_turn(read_key_file(path)))


def keys_of(pool: KeyPool) -> Keys:
    """The side of a pool that is not for users."""
    return pool._keys


def _is_pool(path: Path) -> bool:
    has_key = any(Segments(path).directory.glob("*.key"))  # first: in a new pool, key follows the ledger
    if (path / LEDGER).exists():
        return True
    if has_key:
        raise pool_error(path, f"has lost its {LEDGER}; restore the pool from a backup")
    return False


def _make_pool(path: Path, fed: bool = False) -> bool:
    """Make a pool unless there is one. Among racing callers exactly one gets True."""
    try:
        if _is_pool(path):
            return False
        make_folder(path)
        if {entry.name for entry in path.iterdir()} - {LOCK, DRAFT, "lost+found"}:
            if _is_pool(path):
                return False
            raise PoolError(f"{shown(path)} holds other files; name a new or empty directory for the pool")
        if path.stat().st_mode & 0o077:
            path.chmod(0o700)
        with pool_errors(path, writing=True), locked(path / LOCK):
            if _is_pool(path):
                return False
            if fed:
                note_fed_pool()
            create_database(path, fed)
    except OSError as error:
        raise PoolError(f"cannot make a key pool at {shown(path)}: {explain(error)}") from error
    return True


def looks_like_pool(folder: str) -> bool:
    """For a walk through folders: it never raises, and takes no other program's ledger for ours."""
    return all(is_file(Path(folder, name)) for name in (LEDGER, LOCK))
