from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Enrolment(_message.Message):
    __slots__ = ("public_key", "verifier_key", "empty_checkpoint")
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    VERIFIER_KEY_FIELD_NUMBER: _ClassVar[int]
    EMPTY_CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    public_key: bytes
    verifier_key: str
    empty_checkpoint: bytes
    def __init__(self, public_key: _Optional[bytes] = ..., verifier_key: _Optional[str] = ..., empty_checkpoint: _Optional[bytes] = ...) -> None: ...

class Credentials(_message.Message):
    __slots__ = ("certificate", "witness_key", "site", "predecessor")
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    WITNESS_KEY_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    PREDECESSOR_FIELD_NUMBER: _ClassVar[int]
    certificate: bytes
    witness_key: str
    site: str
    predecessor: bytes
    def __init__(self, certificate: _Optional[bytes] = ..., witness_key: _Optional[str] = ..., site: _Optional[str] = ..., predecessor: _Optional[bytes] = ...) -> None: ...

class Delivery(_message.Message):
    __slots__ = ("offer", "pieces", "most_need", "most_wants", "noted", "gone", "obeyed", "hello")
    class ObeyedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bool
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bool] = ...) -> None: ...
    OFFER_FIELD_NUMBER: _ClassVar[int]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    MOST_NEED_FIELD_NUMBER: _ClassVar[int]
    MOST_WANTS_FIELD_NUMBER: _ClassVar[int]
    NOTED_FIELD_NUMBER: _ClassVar[int]
    GONE_FIELD_NUMBER: _ClassVar[int]
    OBEYED_FIELD_NUMBER: _ClassVar[int]
    HELLO_FIELD_NUMBER: _ClassVar[int]
    offer: Offer
    pieces: _containers.RepeatedCompositeFieldContainer[Piece]
    most_need: int
    most_wants: int
    noted: _containers.RepeatedScalarFieldContainer[bytes]
    gone: _containers.RepeatedScalarFieldContainer[bytes]
    obeyed: _containers.ScalarMap[str, bool]
    hello: bool
    def __init__(self, offer: _Optional[_Union[Offer, _Mapping]] = ..., pieces: _Optional[_Iterable[_Union[Piece, _Mapping]]] = ..., most_need: _Optional[int] = ..., most_wants: _Optional[int] = ..., noted: _Optional[_Iterable[bytes]] = ..., gone: _Optional[_Iterable[bytes]] = ..., obeyed: _Optional[_Mapping[str, bool]] = ..., hello: _Optional[bool] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("note", "since", "proof")
    NOTE_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    note: bytes
    since: int
    proof: bytes
    def __init__(self, note: _Optional[bytes] = ..., since: _Optional[int] = ..., proof: _Optional[bytes] = ...) -> None: ...

class Piece(_message.Message):
    __slots__ = ("evidence", "digest", "start", "total", "content")
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    evidence: bool
    digest: bytes
    start: int
    total: int
    content: bytes
    def __init__(self, evidence: _Optional[bool] = ..., digest: _Optional[bytes] = ..., start: _Optional[int] = ..., total: _Optional[int] = ..., content: _Optional[bytes] = ...) -> None: ...

class Parcel(_message.Message):
    __slots__ = ("size", "alarms", "batch", "thumbnails", "glimpses", "situation", "situation_age_s")
    class ThumbnailsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class GlimpsesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    SIZE_FIELD_NUMBER: _ClassVar[int]
    ALARMS_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    THUMBNAILS_FIELD_NUMBER: _ClassVar[int]
    GLIMPSES_FIELD_NUMBER: _ClassVar[int]
    SITUATION_FIELD_NUMBER: _ClassVar[int]
    SITUATION_AGE_S_FIELD_NUMBER: _ClassVar[int]
    size: int
    alarms: _containers.RepeatedCompositeFieldContainer[Alarm]
    batch: Batch
    thumbnails: _containers.ScalarMap[str, bytes]
    glimpses: _containers.ScalarMap[str, bytes]
    situation: bytes
    situation_age_s: int
    def __init__(self, size: _Optional[int] = ..., alarms: _Optional[_Iterable[_Union[Alarm, _Mapping]]] = ..., batch: _Optional[_Union[Batch, _Mapping]] = ..., thumbnails: _Optional[_Mapping[str, bytes]] = ..., glimpses: _Optional[_Mapping[str, bytes]] = ..., situation: _Optional[bytes] = ..., situation_age_s: _Optional[int] = ...) -> None: ...

class Alarm(_message.Message):
    __slots__ = ("position", "leaf", "disclosures", "proof")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    LEAF_FIELD_NUMBER: _ClassVar[int]
    DISCLOSURES_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    position: int
    leaf: bytes
    disclosures: bytes
    proof: bytes
    def __init__(self, position: _Optional[int] = ..., leaf: _Optional[bytes] = ..., disclosures: _Optional[bytes] = ..., proof: _Optional[bytes] = ...) -> None: ...

class Batch(_message.Message):
    __slots__ = ("first", "leaves", "disclosures", "proof", "note")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LEAVES_FIELD_NUMBER: _ClassVar[int]
    DISCLOSURES_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    first: int
    leaves: _containers.RepeatedScalarFieldContainer[bytes]
    disclosures: _containers.RepeatedScalarFieldContainer[bytes]
    proof: bytes
    note: bytes
    def __init__(self, first: _Optional[int] = ..., leaves: _Optional[_Iterable[bytes]] = ..., disclosures: _Optional[_Iterable[bytes]] = ..., proof: _Optional[bytes] = ..., note: _Optional[bytes] = ...) -> None: ...

class Standing(_message.Message):
    __slots__ = ("witnessed", "copied", "cosignature", "refusal", "forked", "received", "jumped", "wants", "orders", "renew")
    WITNESSED_FIELD_NUMBER: _ClassVar[int]
    COPIED_FIELD_NUMBER: _ClassVar[int]
    COSIGNATURE_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    FORKED_FIELD_NUMBER: _ClassVar[int]
    RECEIVED_FIELD_NUMBER: _ClassVar[int]
    JUMPED_FIELD_NUMBER: _ClassVar[int]
    WANTS_FIELD_NUMBER: _ClassVar[int]
    ORDERS_FIELD_NUMBER: _ClassVar[int]
    RENEW_FIELD_NUMBER: _ClassVar[int]
    witnessed: int
    copied: int
    cosignature: bytes
    refusal: str
    forked: bool
    received: _containers.RepeatedScalarFieldContainer[int]
    jumped: _containers.RepeatedScalarFieldContainer[int]
    wants: _containers.RepeatedCompositeFieldContainer[Want]
    orders: _containers.RepeatedScalarFieldContainer[bytes]
    renew: bool
    def __init__(self, witnessed: _Optional[int] = ..., copied: _Optional[int] = ..., cosignature: _Optional[bytes] = ..., refusal: _Optional[str] = ..., forked: _Optional[bool] = ..., received: _Optional[_Iterable[int]] = ..., jumped: _Optional[_Iterable[int]] = ..., wants: _Optional[_Iterable[_Union[Want, _Mapping]]] = ..., orders: _Optional[_Iterable[bytes]] = ..., renew: _Optional[bool] = ...) -> None: ...

class Want(_message.Message):
    __slots__ = ("digest", "need", "received")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    NEED_FIELD_NUMBER: _ClassVar[int]
    RECEIVED_FIELD_NUMBER: _ClassVar[int]
    digest: bytes
    need: int
    received: int
    def __init__(self, digest: _Optional[bytes] = ..., need: _Optional[int] = ..., received: _Optional[int] = ...) -> None: ...
