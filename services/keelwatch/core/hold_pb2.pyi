from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Hold(_message.Message):
    __slots__ = ("layout_json", "method", "rise_k", "silent_s", "looks", "backlog", "cargo", "problems", "verdict")
    LAYOUT_JSON_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    RISE_K_FIELD_NUMBER: _ClassVar[int]
    SILENT_S_FIELD_NUMBER: _ClassVar[int]
    LOOKS_FIELD_NUMBER: _ClassVar[int]
    BACKLOG_FIELD_NUMBER: _ClassVar[int]
    CARGO_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    layout_json: str
    method: str
    rise_k: float
    silent_s: float
    looks: _containers.RepeatedCompositeFieldContainer[Look]
    backlog: bool
    cargo: _containers.RepeatedCompositeFieldContainer[Container]
    problems: _containers.RepeatedScalarFieldContainer[str]
    verdict: Verdict
    def __init__(self, layout_json: _Optional[str] = ..., method: _Optional[str] = ..., rise_k: _Optional[float] = ..., silent_s: _Optional[float] = ..., looks: _Optional[_Iterable[_Union[Look, _Mapping]]] = ..., backlog: _Optional[bool] = ..., cargo: _Optional[_Iterable[_Union[Container, _Mapping]]] = ..., problems: _Optional[_Iterable[str]] = ..., verdict: _Optional[_Union[Verdict, _Mapping]] = ...) -> None: ...

class Look(_message.Message):
    __slots__ = ("imager", "time_s", "celsius")
    class CelsiusEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    IMAGER_FIELD_NUMBER: _ClassVar[int]
    TIME_S_FIELD_NUMBER: _ClassVar[int]
    CELSIUS_FIELD_NUMBER: _ClassVar[int]
    imager: str
    time_s: float
    celsius: _containers.ScalarMap[str, float]
    def __init__(self, imager: _Optional[str] = ..., time_s: _Optional[float] = ..., celsius: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Container(_message.Message):
    __slots__ = ("number", "slot", "goods", "heated")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    GOODS_FIELD_NUMBER: _ClassVar[int]
    HEATED_FIELD_NUMBER: _ClassVar[int]
    number: str
    slot: str
    goods: _containers.RepeatedCompositeFieldContainer[DangerousGoods]
    heated: bool
    def __init__(self, number: _Optional[str] = ..., slot: _Optional[str] = ..., goods: _Optional[_Iterable[_Union[DangerousGoods, _Mapping]]] = ..., heated: _Optional[bool] = ...) -> None: ...

class DangerousGoods(_message.Message):
    __slots__ = ("imdg_class", "un_number")
    IMDG_CLASS_FIELD_NUMBER: _ClassVar[int]
    UN_NUMBER_FIELD_NUMBER: _ClassVar[int]
    imdg_class: str
    un_number: str
    def __init__(self, imdg_class: _Optional[str] = ..., un_number: _Optional[str] = ...) -> None: ...

class Verdict(_message.Message):
    __slots__ = ("fire", "confirmed", "rise_k", "candidates", "temperature_c", "low_c", "high_c", "dangerous_neighbours", "faults", "celsius", "blind", "witnesses", "other_fires")
    class FaultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class CelsiusEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    FIRE_FIELD_NUMBER: _ClassVar[int]
    CONFIRMED_FIELD_NUMBER: _ClassVar[int]
    RISE_K_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_C_FIELD_NUMBER: _ClassVar[int]
    LOW_C_FIELD_NUMBER: _ClassVar[int]
    HIGH_C_FIELD_NUMBER: _ClassVar[int]
    DANGEROUS_NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    CELSIUS_FIELD_NUMBER: _ClassVar[int]
    BLIND_FIELD_NUMBER: _ClassVar[int]
    WITNESSES_FIELD_NUMBER: _ClassVar[int]
    OTHER_FIRES_FIELD_NUMBER: _ClassVar[int]
    fire: bool
    confirmed: bool
    rise_k: float
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    temperature_c: float
    low_c: float
    high_c: float
    dangerous_neighbours: _containers.RepeatedCompositeFieldContainer[Container]
    faults: _containers.ScalarMap[str, str]
    celsius: _containers.ScalarMap[str, float]
    blind: _containers.RepeatedScalarFieldContainer[str]
    witnesses: _containers.RepeatedScalarFieldContainer[str]
    other_fires: _containers.RepeatedCompositeFieldContainer[Verdict]
    def __init__(self, fire: _Optional[bool] = ..., confirmed: _Optional[bool] = ..., rise_k: _Optional[float] = ..., candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ..., temperature_c: _Optional[float] = ..., low_c: _Optional[float] = ..., high_c: _Optional[float] = ..., dangerous_neighbours: _Optional[_Iterable[_Union[Container, _Mapping]]] = ..., faults: _Optional[_Mapping[str, str]] = ..., celsius: _Optional[_Mapping[str, float]] = ..., blind: _Optional[_Iterable[str]] = ..., witnesses: _Optional[_Iterable[str]] = ..., other_fires: _Optional[_Iterable[_Union[Verdict, _Mapping]]] = ...) -> None: ...

class Candidate(_message.Message):
    __slots__ = ("slot", "probability", "containers")
    SLOT_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    slot: str
    probability: float
    containers: _containers.RepeatedCompositeFieldContainer[Container]
    def __init__(self, slot: _Optional[str] = ..., probability: _Optional[float] = ..., containers: _Optional[_Iterable[_Union[Container, _Mapping]]] = ...) -> None: ...
