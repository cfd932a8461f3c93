"""Every limit on options and containers. Writers stay within them, and readers refuse what is past them."""

MIN_CHUNK_BYTES = 1 << 10
MAX_CHUNK_BYTES = 1 << 31

MIN_SECURITY = 1
MAX_SECURITY = 1024

MAX_THREADS = 1024

MAX_FRAMES = 1 << 32  # all that one AES-GCM key may seal under random nonces
MAX_KEY_RANGES = 1 << 20  # in one frame

# Certificates come from untrusted files. These bound the work, and leave room for a larger table.
MAX_BASE_DEGREE = 1024
MAX_STRETCH_PRIME = 1 << 16
MAX_DEGREE = 1 << 48

MAX_RAW_KEY_BYTES = 16 << 30  # in one fill

MAX_FASTQ_BLOCKS = 1 << 10  # in one chunk; the coder is compiled with a block's size, in ext/codecs/fastq.h
MIN_STRIP_SAMPLES = 1 << 15  # or the bookkeeping for an image's strips could outweigh its pixels
MAX_PROFILE_BYTES = 64 << 10
MAX_GZIP_EXPANSION = 64  # a stream that unzips to more is still encrypted, but earns no credit


def max_field_degree(packed_bytes: int) -> int:
    """The largest field that a chunk may use. Certified degrees lie much closer together than this."""
    return 2 * 8 * packed_bytes + 1024


# Past these a DICOM file is still encrypted, but its pixels earn no credit.
MAX_IMAGE_BYTES = 256 << 20  # of one frame, and of all that is decoded or inflated from one chunk
MAX_DICOM_ELEMENTS = 1 << 20  # in a header; also fragments in a chunk, and markers in a codestream's header
MAX_DICOM_NESTING = 64


def decoder_memory_bytes(frame_bytes: int) -> int:
    """The address space of the process that decodes a frame. Its libraries alone map some hundred MiB."""
    return (768 << 20) + 16 * frame_bytes


def decoder_seconds(frame_bytes: int) -> float:
    """The processor time for one frame: over ten times what an honest one takes."""
    return 5 + 2e-6 * frame_bytes


# What a key manager may send.
MAX_REPLY_BYTES = 16 << 20
MAX_KEYS_PER_REQUEST = 1 << 13
MAX_KEY_ID_BYTES = 255
MIN_SOURCE_KEY_BITS = 64
MAX_SOURCE_KEY_BITS = 1 << 23
REMEMBERED_KEYS = 1 << 17  # a client refuses a repeat of any of its latest keys

# What two sites may send each other. A manifest lists as many blocks as fit, and the rest later.
MAX_MANIFEST_BYTES = 256 << 20  # a receipt is always smaller
MAX_MANIFEST_BLOCKS = 1 << 16
MAX_LINK_BLOCK_BYTES = 4 << 20
MAX_LINK_BLOCK_KEYS = 1 << 16
