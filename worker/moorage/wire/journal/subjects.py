"""What a change or a line of a checkpoint is about, found without reading the rest of it."""

import msgspec

Subject = tuple[str, str]  # A kind and a name.
SOURCE = "source"  # In place of a kind.


class _Named(msgspec.Struct, gc=False):
    name: str


class _About(msgspec.Struct, gc=False):
    kind: str = SOURCE
    metadata: _Named = msgspec.field(default_factory=lambda: _Named(""))
    source: _Named | None = None
    object: "_About | None" = None


_DECODER = msgspec.json.Decoder(_About)


def subject_of(body: bytes) -> Subject:
    about = _DECODER.decode(body)
    about = about.object or about
    return about.kind, (about.source or about.metadata).name
