from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SitesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Sites(_message.Message):
    __slots__ = ("sites",)
    SITES_FIELD_NUMBER: _ClassVar[int]
    sites: _containers.RepeatedCompositeFieldContainer[Site]
    def __init__(self, sites: _Optional[_Iterable[_Union[Site, _Mapping]]] = ...) -> None: ...

class Site(_message.Message):
    __slots__ = ("id", "name", "fleet", "origin", "state", "seen_at", "witnessed", "copied")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    FLEET_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SEEN_AT_FIELD_NUMBER: _ClassVar[int]
    WITNESSED_FIELD_NUMBER: _ClassVar[int]
    COPIED_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    fleet: str
    origin: str
    state: str
    seen_at: str
    witnessed: int
    copied: int
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., fleet: _Optional[str] = ..., origin: _Optional[str] = ..., state: _Optional[str] = ..., seen_at: _Optional[str] = ..., witnessed: _Optional[int] = ..., copied: _Optional[int] = ...) -> None: ...

class RecordsRequest(_message.Message):
    __slots__ = ("site", "since", "until", "kind", "severity", "limit", "cursor")
    SITE_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    site: _containers.RepeatedScalarFieldContainer[str]
    since: str
    until: str
    kind: _containers.RepeatedScalarFieldContainer[str]
    severity: _containers.RepeatedScalarFieldContainer[str]
    limit: int
    cursor: str
    def __init__(self, site: _Optional[_Iterable[str]] = ..., since: _Optional[str] = ..., until: _Optional[str] = ..., kind: _Optional[_Iterable[str]] = ..., severity: _Optional[_Iterable[str]] = ..., limit: _Optional[int] = ..., cursor: _Optional[str] = ...) -> None: ...

class Records(_message.Message):
    __slots__ = ("records", "next")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[Record]
    next: str
    def __init__(self, records: _Optional[_Iterable[_Union[Record, _Mapping]]] = ..., next: _Optional[str] = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ("site", "origin", "position", "ahead", "signed")
    SITE_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    AHEAD_FIELD_NUMBER: _ClassVar[int]
    SIGNED_FIELD_NUMBER: _ClassVar[int]
    site: str
    origin: str
    position: int
    ahead: bool
    signed: str
    def __init__(self, site: _Optional[str] = ..., origin: _Optional[str] = ..., position: _Optional[int] = ..., ahead: _Optional[bool] = ..., signed: _Optional[str] = ...) -> None: ...
