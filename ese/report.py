"""What a job says about a file."""

from dataclasses import dataclass, field

from ese.container.layout import HEADER_BYTES, Head, Header
from ese.estimators.credit import Assessment, Credit
from ese.keyranges import KeyRange

_COMPUTATIONAL, _UNCONDITIONAL = "computational", "unconditional, given t"


@dataclass
class Report:
    """What a container holds, summed over its chunks.

    `source_bytes`, `packed_bytes` and `container_bytes` are its sizes; a one-time pad would spend
    `packed_bytes`. `key_bytes` counts all the pool bytes that it names. Of its `chunks`,
    `one_time_pad_chunks` got a plain one-time pad. `guarantee` is "unconditional, given t" or
    "computational", and `guarantee_reason` says why. `physical` is whether all of its key is from a physical
    source. `scheme`, `security` and `chunk_bytes` are the options that it was made with. `public_digest`
    is the SHA-256, in hex, of the public file's first 256 bytes, and `public_physical` whether that file
    was declared physical; without one both are None. `file_id`, in hex, finds it in the pool's log.
    """

    scheme: str = ""
    guarantee: str = ""
    guarantee_reason: str = ""
    physical: bool = False
    public_digest: str | None = None
    public_physical: bool | None = None
    security: int = 0
    chunk_bytes: int = 0
    chunks: int = 0
    one_time_pad_chunks: int = 0
    source_bytes: int = 0
    packed_bytes: int = 0
    container_bytes: int = HEADER_BYTES
    key_bytes: int = 0
    file_id: str = field(default="", compare=False)

    def count(self, header: Header, head: Head) -> None:
        self.scheme, self.security, self.chunk_bytes = header.scheme, header.security, header.chunk_bytes
        self.chunks += 1
        self.one_time_pad_chunks += head.field is None
        self.source_bytes += head.source_bytes
        self.packed_bytes += head.packed_bytes
        self.container_bytes += head.frame_bytes
        self.key_bytes += sum(piece.length for piece in named_key(header, head))
        self.physical, self.file_id = header.physical_key, header.file_id.hex()
        if header.public_digest is not None:
            self.public_digest, self.public_physical = header.public_digest.hex(), header.said_physical
        uses_x = head.links.public_start + head.public_bytes > 0
        self.guarantee, self.guarantee_reason = _guarantee(header, uses_x)


@dataclass
class Credited:
    """The entropy that a file's chunks were credited with, and why."""

    entropy_bits: int = 0
    repeated_bits: int = 0  # credit that was withheld from repeats
    kind: str = ""
    estimator: str = ""  # those that decided a chunk, in order of first use
    notes: list[str] = field(default_factory=list)

    def count_credit(self, assessment: Assessment, credit: Credit) -> None:
        self.entropy_bits += credit.entropy_bits
        self.repeated_bits += credit.repeated_bits
        self.kind = self.kind or assessment.kind
        names = [*self.estimator.split(", "), assessment.estimator]
        self.estimator = ", ".join(dict.fromkeys(filter(None, names)))
        if (note := assessment.note_for(credit)) and note not in self.notes:
            self.notes.append(note)


@dataclass
class EncryptionReport(Credited, Report):
    """A `Report` that adds the entropy that was credited.

    `entropy_bits` is t, summed over the chunks, and `repeated_bits` the credit withheld from repeats.
    `kind` names the kind of content, `estimator` those that decided a chunk. `notes` says why chunks
    earned no credit, and gives advice.
    """


@dataclass
class Estimate(Credited):
    """What a first encryption would spend, for one `file` or, where that is None, in total.

    `files` has an estimate for each file. `pad_key_bytes` is ℓ, and `key_bytes` adds the keys that seal
    and tag. The other fields are as in an `EncryptionReport`.
    """

    file: str | None = None
    scheme: str = ""
    chunks: int = 0
    source_bytes: int = 0
    packed_bytes: int = 0
    pad_key_bytes: int = 0
    key_bytes: int = 0
    files: list["Estimate"] = field(default_factory=list)

    @property
    def saving(self) -> float:
        """The share of a one-time pad's key that is saved. It is negative if the tags' keys cost more."""
        return 1 - self.key_bytes / self.packed_bytes if self.packed_bytes else 0.0

    def add(self, other: "Estimate") -> None:
        for name, number in vars(other).items():
            if isinstance(number, int):
                setattr(self, name, getattr(self, name) + number)
        self.notes += (note for note in other.notes if note not in self.notes)


@dataclass
class Inspection(Report):
    """A `Report` that adds `key_ranges`: the (block id, offset, length) of all key that the file names.

    Until the file is verified, that is only its claim.
    """

    key_ranges: list[KeyRange] = field(default_factory=list)

    def count(self, header: Header, head: Head) -> None:
        super().count(header, head)
        self.key_ranges += named_key(header, head)


def _guarantee(header: Header, uses_x: bool) -> tuple[str, str]:
    """What holds, and why. The system's generator is a stream cipher, so its output is computational."""
    if not header.physical_key:
        reason = "not all of the key is known to be from a physical source"
        return _COMPUTATIONAL, reason + (", whatever --physical says" if header.said_physical else "")
    if not uses_x:
        return _UNCONDITIONAL, "the operator says that the key is physical, and no X is used"
    if header.public_digest is None:
        return _COMPUTATIONAL, "X came from the system's generator; --scheme small-bias needs no X"
    if not header.said_physical:
        return _COMPUTATIONAL, "the public file was not declared physical with --physical"
    return _UNCONDITIONAL, "the operator says that the key and the public file are physical"


def named_key(header: Header, head: Head) -> list[KeyRange]:
    of_file = [header.seal_key] if head.links.number == 0 else []
    return [*of_file, head.tag_key, *head.pad_key]
