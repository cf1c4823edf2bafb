from keelwatch.core import hold_pb2 as _hold_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Modality(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VISIBLE: _ClassVar[Modality]
    THERMAL: _ClassVar[Modality]
    SATELLITE: _ClassVar[Modality]
VISIBLE: Modality
THERMAL: Modality
SATELLITE: Modality

class Position(_message.Message):
    __slots__ = ("origin", "sensor", "epoch", "step", "observed_at_us", "time_s")
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    SENSOR_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_AT_US_FIELD_NUMBER: _ClassVar[int]
    TIME_S_FIELD_NUMBER: _ClassVar[int]
    origin: str
    sensor: str
    epoch: int
    step: int
    observed_at_us: int
    time_s: float
    def __init__(self, origin: _Optional[str] = ..., sensor: _Optional[str] = ..., epoch: _Optional[int] = ..., step: _Optional[int] = ..., observed_at_us: _Optional[int] = ..., time_s: _Optional[float] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("at", "settings", "settings_json", "still", "probe", "start", "frame", "gap", "end", "hold", "navigation", "alive")
    AT_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_JSON_FIELD_NUMBER: _ClassVar[int]
    STILL_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    GAP_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    NAVIGATION_FIELD_NUMBER: _ClassVar[int]
    ALIVE_FIELD_NUMBER: _ClassVar[int]
    at: Position
    settings: str
    settings_json: str
    still: Still
    probe: int
    start: Start
    frame: Frame
    gap: Gap
    end: End
    hold: _hold_pb2.Hold
    navigation: Navigation
    alive: Alive
    def __init__(self, at: _Optional[_Union[Position, _Mapping]] = ..., settings: _Optional[str] = ..., settings_json: _Optional[str] = ..., still: _Optional[_Union[Still, _Mapping]] = ..., probe: _Optional[int] = ..., start: _Optional[_Union[Start, _Mapping]] = ..., frame: _Optional[_Union[Frame, _Mapping]] = ..., gap: _Optional[_Union[Gap, _Mapping]] = ..., end: _Optional[_Union[End, _Mapping]] = ..., hold: _Optional[_Union[_hold_pb2.Hold, _Mapping]] = ..., navigation: _Optional[_Union[Navigation, _Mapping]] = ..., alive: _Optional[_Union[Alive, _Mapping]] = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ("footage",)
    FOOTAGE_FIELD_NUMBER: _ClassVar[int]
    footage: str
    def __init__(self, footage: _Optional[str] = ...) -> None: ...

class Alive(_message.Message):
    __slots__ = ("is_probe_only",)
    IS_PROBE_ONLY_FIELD_NUMBER: _ClassVar[int]
    is_probe_only: bool
    def __init__(self, is_probe_only: _Optional[bool] = ...) -> None: ...

class Gap(_message.Message):
    __slots__ = ("reason", "frames", "fault", "failed")
    REASON_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    reason: str
    frames: int
    fault: bool
    failed: bool
    def __init__(self, reason: _Optional[str] = ..., frames: _Optional[int] = ..., fault: _Optional[bool] = ..., failed: _Optional[bool] = ...) -> None: ...

class End(_message.Message):
    __slots__ = ("reason", "final", "lost", "retired")
    REASON_FIELD_NUMBER: _ClassVar[int]
    FINAL_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    RETIRED_FIELD_NUMBER: _ClassVar[int]
    reason: str
    final: bool
    lost: _containers.RepeatedCompositeFieldContainer[Track]
    retired: bool
    def __init__(self, reason: _Optional[str] = ..., final: _Optional[bool] = ..., lost: _Optional[_Iterable[_Union[Track, _Mapping]]] = ..., retired: _Optional[bool] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("width", "height", "modality", "far", "indoor", "trouble", "doubtful", "horizon", "suppressed_zones", "thresholds", "model_fingerprint", "analysis_fingerprint", "haze", "dehazed", "model", "detections", "tracks", "lost")
    class ThresholdsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    MODALITY_FIELD_NUMBER: _ClassVar[int]
    FAR_FIELD_NUMBER: _ClassVar[int]
    INDOOR_FIELD_NUMBER: _ClassVar[int]
    TROUBLE_FIELD_NUMBER: _ClassVar[int]
    DOUBTFUL_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    SUPPRESSED_ZONES_FIELD_NUMBER: _ClassVar[int]
    THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    ANALYSIS_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    HAZE_FIELD_NUMBER: _ClassVar[int]
    DEHAZED_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DETECTIONS_FIELD_NUMBER: _ClassVar[int]
    TRACKS_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    modality: Modality
    far: bool
    indoor: bool
    trouble: str
    doubtful: bool
    horizon: Horizon
    suppressed_zones: _containers.RepeatedScalarFieldContainer[str]
    thresholds: _containers.ScalarMap[str, float]
    model_fingerprint: str
    analysis_fingerprint: str
    haze: float
    dehazed: bool
    model: str
    detections: _containers.RepeatedCompositeFieldContainer[Detection]
    tracks: _containers.RepeatedCompositeFieldContainer[Track]
    lost: _containers.RepeatedCompositeFieldContainer[Track]
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., modality: _Optional[_Union[Modality, str]] = ..., far: _Optional[bool] = ..., indoor: _Optional[bool] = ..., trouble: _Optional[str] = ..., doubtful: _Optional[bool] = ..., horizon: _Optional[_Union[Horizon, _Mapping]] = ..., suppressed_zones: _Optional[_Iterable[str]] = ..., thresholds: _Optional[_Mapping[str, float]] = ..., model_fingerprint: _Optional[str] = ..., analysis_fingerprint: _Optional[str] = ..., haze: _Optional[float] = ..., dehazed: _Optional[bool] = ..., model: _Optional[str] = ..., detections: _Optional[_Iterable[_Union[Detection, _Mapping]]] = ..., tracks: _Optional[_Iterable[_Union[Track, _Mapping]]] = ..., lost: _Optional[_Iterable[_Union[Track, _Mapping]]] = ...) -> None: ...

class Horizon(_message.Message):
    __slots__ = ("left", "right", "error")
    LEFT_FIELD_NUMBER: _ClassVar[int]
    RIGHT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    left: float
    right: float
    error: float
    def __init__(self, left: _Optional[float] = ..., right: _Optional[float] = ..., error: _Optional[float] = ...) -> None: ...

class Navigation(_message.Message):
    __slots__ = ("own", "targets", "ais_complete", "bad_lines", "suspect_date")
    OWN_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    AIS_COMPLETE_FIELD_NUMBER: _ClassVar[int]
    BAD_LINES_FIELD_NUMBER: _ClassVar[int]
    SUSPECT_DATE_FIELD_NUMBER: _ClassVar[int]
    own: Own
    targets: _containers.RepeatedCompositeFieldContainer[AisTarget]
    ais_complete: bool
    bad_lines: int
    suspect_date: str
    def __init__(self, own: _Optional[_Union[Own, _Mapping]] = ..., targets: _Optional[_Iterable[_Union[AisTarget, _Mapping]]] = ..., ais_complete: _Optional[bool] = ..., bad_lines: _Optional[int] = ..., suspect_date: _Optional[str] = ...) -> None: ...

class Own(_message.Message):
    __slots__ = ("lat", "lon", "heading_deg", "course_deg", "speed_kn")
    LAT_FIELD_NUMBER: _ClassVar[int]
    LON_FIELD_NUMBER: _ClassVar[int]
    HEADING_DEG_FIELD_NUMBER: _ClassVar[int]
    COURSE_DEG_FIELD_NUMBER: _ClassVar[int]
    SPEED_KN_FIELD_NUMBER: _ClassVar[int]
    lat: float
    lon: float
    heading_deg: float
    course_deg: float
    speed_kn: float
    def __init__(self, lat: _Optional[float] = ..., lon: _Optional[float] = ..., heading_deg: _Optional[float] = ..., course_deg: _Optional[float] = ..., speed_kn: _Optional[float] = ...) -> None: ...

class AisTarget(_message.Message):
    __slots__ = ("mmsi", "name", "lat", "lon", "course_deg", "speed_kn", "length_m", "age_s")
    MMSI_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    LAT_FIELD_NUMBER: _ClassVar[int]
    LON_FIELD_NUMBER: _ClassVar[int]
    COURSE_DEG_FIELD_NUMBER: _ClassVar[int]
    SPEED_KN_FIELD_NUMBER: _ClassVar[int]
    LENGTH_M_FIELD_NUMBER: _ClassVar[int]
    AGE_S_FIELD_NUMBER: _ClassVar[int]
    mmsi: int
    name: str
    lat: float
    lon: float
    course_deg: float
    speed_kn: float
    length_m: float
    age_s: float
    def __init__(self, mmsi: _Optional[int] = ..., name: _Optional[str] = ..., lat: _Optional[float] = ..., lon: _Optional[float] = ..., course_deg: _Optional[float] = ..., speed_kn: _Optional[float] = ..., length_m: _Optional[float] = ..., age_s: _Optional[float] = ...) -> None: ...

class Sighting(_message.Message):
    __slots__ = ("relative_deg", "bearing_deg", "range_m", "nearest_m", "farthest_m", "lon_lat", "mmsi", "name")
    RELATIVE_DEG_FIELD_NUMBER: _ClassVar[int]
    BEARING_DEG_FIELD_NUMBER: _ClassVar[int]
    RANGE_M_FIELD_NUMBER: _ClassVar[int]
    NEAREST_M_FIELD_NUMBER: _ClassVar[int]
    FARTHEST_M_FIELD_NUMBER: _ClassVar[int]
    LON_LAT_FIELD_NUMBER: _ClassVar[int]
    MMSI_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    relative_deg: float
    bearing_deg: float
    range_m: float
    nearest_m: float
    farthest_m: float
    lon_lat: _containers.RepeatedScalarFieldContainer[float]
    mmsi: int
    name: str
    def __init__(self, relative_deg: _Optional[float] = ..., bearing_deg: _Optional[float] = ..., range_m: _Optional[float] = ..., nearest_m: _Optional[float] = ..., farthest_m: _Optional[float] = ..., lon_lat: _Optional[_Iterable[float]] = ..., mmsi: _Optional[int] = ..., name: _Optional[str] = ...) -> None: ...

class Still(_message.Message):
    __slots__ = ("file", "evidence")
    FILE_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    file: str
    evidence: str
    def __init__(self, file: _Optional[str] = ..., evidence: _Optional[str] = ...) -> None: ...

class Detection(_message.Message):
    __slots__ = ("label", "confidence", "xyxy", "faint", "outline_lon_lat", "track", "grade", "rigid", "sighting", "changing")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    XYXY_FIELD_NUMBER: _ClassVar[int]
    FAINT_FIELD_NUMBER: _ClassVar[int]
    OUTLINE_LON_LAT_FIELD_NUMBER: _ClassVar[int]
    TRACK_FIELD_NUMBER: _ClassVar[int]
    GRADE_FIELD_NUMBER: _ClassVar[int]
    RIGID_FIELD_NUMBER: _ClassVar[int]
    SIGHTING_FIELD_NUMBER: _ClassVar[int]
    CHANGING_FIELD_NUMBER: _ClassVar[int]
    label: str
    confidence: float
    xyxy: _containers.RepeatedScalarFieldContainer[float]
    faint: bool
    outline_lon_lat: _containers.RepeatedScalarFieldContainer[float]
    track: int
    grade: Grade
    rigid: bool
    sighting: Sighting
    changing: bool
    def __init__(self, label: _Optional[str] = ..., confidence: _Optional[float] = ..., xyxy: _Optional[_Iterable[float]] = ..., faint: _Optional[bool] = ..., outline_lon_lat: _Optional[_Iterable[float]] = ..., track: _Optional[int] = ..., grade: _Optional[_Union[Grade, _Mapping]] = ..., rigid: _Optional[bool] = ..., sighting: _Optional[_Union[Sighting, _Mapping]] = ..., changing: _Optional[bool] = ...) -> None: ...

class Track(_message.Message):
    __slots__ = ("number", "label", "confidence", "xyxy", "in_view", "grade", "sighting", "flags")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    XYXY_FIELD_NUMBER: _ClassVar[int]
    IN_VIEW_FIELD_NUMBER: _ClassVar[int]
    GRADE_FIELD_NUMBER: _ClassVar[int]
    SIGHTING_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    number: int
    label: str
    confidence: float
    xyxy: _containers.RepeatedScalarFieldContainer[float]
    in_view: bool
    grade: Grade
    sighting: Sighting
    flags: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, number: _Optional[int] = ..., label: _Optional[str] = ..., confidence: _Optional[float] = ..., xyxy: _Optional[_Iterable[float]] = ..., in_view: _Optional[bool] = ..., grade: _Optional[_Union[Grade, _Mapping]] = ..., sighting: _Optional[_Union[Sighting, _Mapping]] = ..., flags: _Optional[_Iterable[str]] = ...) -> None: ...

class Grade(_message.Message):
    __slots__ = ("level", "score", "inputs", "rules")
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    level: str
    score: float
    inputs: _containers.RepeatedScalarFieldContainer[str]
    rules: _containers.RepeatedCompositeFieldContainer[FiredRule]
    def __init__(self, level: _Optional[str] = ..., score: _Optional[float] = ..., inputs: _Optional[_Iterable[str]] = ..., rules: _Optional[_Iterable[_Union[FiredRule, _Mapping]]] = ...) -> None: ...

class FiredRule(_message.Message):
    __slots__ = ("rule", "strength")
    RULE_FIELD_NUMBER: _ClassVar[int]
    STRENGTH_FIELD_NUMBER: _ClassVar[int]
    rule: str
    strength: float
    def __init__(self, rule: _Optional[str] = ..., strength: _Optional[float] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("at", "sequence", "kind", "incident", "previous", "evidence", "body_json", "targets", "wants_picture", "wants_clip", "probe")
    AT_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    INCIDENT_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    BODY_JSON_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    WANTS_PICTURE_FIELD_NUMBER: _ClassVar[int]
    WANTS_CLIP_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    at: Position
    sequence: int
    kind: str
    incident: str
    previous: str
    evidence: _containers.RepeatedScalarFieldContainer[str]
    body_json: bytes
    targets: _containers.RepeatedCompositeFieldContainer[Detection]
    wants_picture: bool
    wants_clip: bool
    probe: int
    def __init__(self, at: _Optional[_Union[Position, _Mapping]] = ..., sequence: _Optional[int] = ..., kind: _Optional[str] = ..., incident: _Optional[str] = ..., previous: _Optional[str] = ..., evidence: _Optional[_Iterable[str]] = ..., body_json: _Optional[bytes] = ..., targets: _Optional[_Iterable[_Union[Detection, _Mapping]]] = ..., wants_picture: _Optional[bool] = ..., wants_clip: _Optional[bool] = ..., probe: _Optional[int] = ...) -> None: ...
