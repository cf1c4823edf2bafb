from keelwatch.core import messages_pb2 as _messages_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Source(_message.Message):
    __slots__ = ("sensor", "modality", "far", "footage", "temporary")
    SENSOR_FIELD_NUMBER: _ClassVar[int]
    MODALITY_FIELD_NUMBER: _ClassVar[int]
    FAR_FIELD_NUMBER: _ClassVar[int]
    FOOTAGE_FIELD_NUMBER: _ClassVar[int]
    TEMPORARY_FIELD_NUMBER: _ClassVar[int]
    sensor: str
    modality: _messages_pb2.Modality
    far: bool
    footage: str
    temporary: bool
    def __init__(self, sensor: _Optional[str] = ..., modality: _Optional[_Union[_messages_pb2.Modality, str]] = ..., far: _Optional[bool] = ..., footage: _Optional[str] = ..., temporary: _Optional[bool] = ...) -> None: ...

class PushedFrame(_message.Message):
    __slots__ = ("source", "time_s", "image")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TIME_S_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    source: Source
    time_s: float
    image: bytes
    def __init__(self, source: _Optional[_Union[Source, _Mapping]] = ..., time_s: _Optional[float] = ..., image: _Optional[bytes] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("source", "request_id", "content")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    source: Source
    request_id: str
    content: bytes
    def __init__(self, source: _Optional[_Union[Source, _Mapping]] = ..., request_id: _Optional[str] = ..., content: _Optional[bytes] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("at", "refused", "record")
    AT_FIELD_NUMBER: _ClassVar[int]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    at: _messages_pb2.Position
    refused: str
    record: str
    def __init__(self, at: _Optional[_Union[_messages_pb2.Position, _Mapping]] = ..., refused: _Optional[str] = ..., record: _Optional[str] = ...) -> None: ...

class Parcel(_message.Message):
    __slots__ = ("report", "perishable", "image", "image_blob", "scene_blob", "airlight", "passed")
    REPORT_FIELD_NUMBER: _ClassVar[int]
    PERISHABLE_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    IMAGE_BLOB_FIELD_NUMBER: _ClassVar[int]
    SCENE_BLOB_FIELD_NUMBER: _ClassVar[int]
    AIRLIGHT_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    report: _messages_pb2.Report
    perishable: bool
    image: bytes
    image_blob: str
    scene_blob: str
    airlight: _containers.RepeatedScalarFieldContainer[float]
    passed: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, report: _Optional[_Union[_messages_pb2.Report, _Mapping]] = ..., perishable: _Optional[bool] = ..., image: _Optional[bytes] = ..., image_blob: _Optional[str] = ..., scene_blob: _Optional[str] = ..., airlight: _Optional[_Iterable[float]] = ..., passed: _Optional[_Iterable[float]] = ...) -> None: ...

class LivenessMessage(_message.Message):
    __slots__ = ("kind", "sensor", "probe")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNSPECIFIED: _ClassVar[LivenessMessage.Kind]
        PROBE_RETURNED: _ClassVar[LivenessMessage.Kind]
        STREAM_OPEN: _ClassVar[LivenessMessage.Kind]
        STREAM_CLOSED: _ClassVar[LivenessMessage.Kind]
        SITE_HEARTBEAT: _ClassVar[LivenessMessage.Kind]
        WATCHDOG_HEARTBEAT: _ClassVar[LivenessMessage.Kind]
    UNSPECIFIED: LivenessMessage.Kind
    PROBE_RETURNED: LivenessMessage.Kind
    STREAM_OPEN: LivenessMessage.Kind
    STREAM_CLOSED: LivenessMessage.Kind
    SITE_HEARTBEAT: LivenessMessage.Kind
    WATCHDOG_HEARTBEAT: LivenessMessage.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    SENSOR_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    kind: LivenessMessage.Kind
    sensor: str
    probe: int
    def __init__(self, kind: _Optional[_Union[LivenessMessage.Kind, str]] = ..., sensor: _Optional[str] = ..., probe: _Optional[int] = ...) -> None: ...

class DeadLetter(_message.Message):
    __slots__ = ("topic", "key", "value", "service", "reason", "failed_at_us")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    FAILED_AT_US_FIELD_NUMBER: _ClassVar[int]
    topic: str
    key: bytes
    value: bytes
    service: str
    reason: str
    failed_at_us: int
    def __init__(self, topic: _Optional[str] = ..., key: _Optional[bytes] = ..., value: _Optional[bytes] = ..., service: _Optional[str] = ..., reason: _Optional[str] = ..., failed_at_us: _Optional[int] = ...) -> None: ...
