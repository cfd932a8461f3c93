"""The way in without key: what files would spend, and profiles fitted to them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from ese.container.layout import LABEL_BYTES
from ese.container.public import VettedPublicFile
from ese.errors import UsageError
from ese.estimators import profiles
from ese.estimators.credit import Credit
from ese.keyranges import SLOT_BYTES
from ese.options import Options
from ese.pipeline.chunks import read_chunks
from ese.pipeline.packing import ChunkPacker, PackedChunk
from ese.pool import Keys
from ese.report import Estimate
from ese.schemes import choose_padding, public_bytes
from ese.storage.streams import PathOrStream, name_of, open_source
from ese.system.memory import Buffers
from ese.system.threads import Pipeline


class Forecast:
    """Estimates files as if they were encrypted in turn with one new pool, or with `after` as it stands."""

    def __init__(self, options: Options, after: Keys | None = None) -> None:
        self._after = after
        self._options = options
        self._history: dict[int, int] = {}
        self._public = None if options.public is None else VettedPublicFile(options.public)
        self.total = Estimate(scheme=options.scheme)

    def add(self, src: PathOrStream) -> Estimate:
        options, history, scheme = self._options, self._history, self.total.scheme
        estimate = Estimate(file=name_of(src), scheme=scheme, key_bytes=SLOT_BYTES)
        credit = Credit()

        def count(chunk: PackedChunk) -> None:
            nonlocal credit
            if self._after:
                history.update(self._after.seen(chunk.assessment.sought()))
            credit = chunk.assessment.credit(history, credit)
            for fingerprint, level in chunk.assessment.levels().items():
                history.setdefault(fingerprint, level)
            packed_bytes = len(chunk.content.packed)
            key_bytes, field = choose_padding(scheme, packed_bytes, credit.entropy_bits, options.security)
            if self._public:
                self._public.grow_to(public_bytes(scheme, field))
            estimate.count_credit(chunk.assessment, credit)
            estimate.chunks += 1
            estimate.source_bytes += chunk.content.source_bytes
            estimate.packed_bytes += packed_bytes
            estimate.pad_key_bytes += key_bytes
            estimate.key_bytes += SLOT_BYTES + LABEL_BYTES + key_bytes

        _pack(src, options, count, self._public)
        self.total.add(estimate)
        return estimate


class Calibration:
    """Gathers each file's ratio for each kind of content that earns credit in it."""

    def __init__(self, options: Options, deviations: float) -> None:
        if not 0 <= deviations <= 100:
            raise UsageError(f"deviations must be a number from 0 to 100, such as 1, not {deviations}")
        # A ratio earns nothing by itself: that for general data serves only with --credit-general.
        self._options = replace(options, entropy=None, profile={}, credit_general=True)
        self._deviations = deviations
        self.ratios: dict[str, list[float]] = defaultdict(list)
        self.unused_files = 0  # those that earn no credit, or repeat an earlier one
        self._contents: set[tuple[int, ...]] = set()

    def add(self, src: PathOrStream) -> None:
        sizes: dict[str, list[tuple[int, int]]] = defaultdict(list)
        content = []

        def count(chunk: PackedChunk) -> None:
            assessment = chunk.assessment
            if assessment.quick_bytes and assessment.fingerprints:
                sizes[assessment.kind].append((assessment.least_bytes, assessment.quick_bytes))
                content.append(assessment.fingerprints.whole)

        _pack(src, self._options, count)
        # A copy would narrow the spread, and vouch for its twin when that is left out.
        if not sizes or tuple(content) in self._contents:
            self.unused_files += 1
            return
        self._contents.add(tuple(content))
        for kind, pairs in sizes.items():
            self.ratios[kind].append(sum(least for least, _ in pairs) / sum(quick for _, quick in pairs))

    def fits(self) -> dict[str, profiles.Fit]:
        enough = {kind: ratios for kind, ratios in self.ratios.items() if len(ratios) >= profiles.LEAST_FILES}
        if not enough:
            most = max(map(len, self.ratios.values()), default=0)
            raise UsageError(
                f"a profile needs {profiles.LEAST_FILES} different files of one kind that earn credit, "
                f"and found {most}; name more, or do without a profile"
            )
        return {kind: profiles.fit(ratios, self._deviations) for kind, ratios in enough.items()}


def estimate_all(sources: Iterable[PathOrStream], options: Options) -> Estimate:
    forecast = Forecast(options)
    files = [forecast.add(src) for src in sources]
    return replace(files[0] if len(files) == 1 else forecast.total, files=files)


def _pack(
    src: PathOrStream,
    options: Options,
    count: Callable[[PackedChunk], None],
    public: VettedPublicFile | None = None,
) -> None:
    buffers = Buffers()

    def finish(chunk: PackedChunk) -> None:
        count(chunk)
        buffers.give_back(chunk.content.packed)

    packer = ChunkPacker(options, buffers)
    with open_source(src) as source, Pipeline(packer.pack, packer.assess, finish) as pipeline:
        for chunk in read_chunks(source, options.chunk, buffers):
            if public:
                public.check_not_input(chunk.data)
            pipeline.put(chunk, len(chunk.data))
        pipeline.drain()
