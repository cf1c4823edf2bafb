"""The model for each kind of sensor, and the look that it takes at a picture."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from keelwatch.core.messages_pb2 import Modality, Report
from keelwatch.core.picture import Picture
from keelwatch.core.settings import Analysis, ModelDescription
from keelwatch.core.settings_match import flag_mismatch
from keelwatch.core.settings_types import Section, beside_the_file
from keelwatch.detect.card import DEFAULT_MODELS, Model, is_shipped, load_model
from keelwatch.detect.detector import Detector
from keelwatch.detect.stage import Detect
from keelwatch.detect.stir import Stir

ModelName = Annotated[
    str, AfterValidator(lambda name, info: name if is_shipped(name) else str(beside_the_file(Path(name), info)))
]


class Models(Section):
    visible: ModelName = DEFAULT_MODELS["visible"]
    thermal: ModelName = DEFAULT_MODELS["thermal"]
    satellite: ModelName = DEFAULT_MODELS["satellite"]

    def loaded(self) -> dict[str, Model]:
        """By kind of sensor. Kinds that share a model share the one object."""
        names = {kind: DEFAULT_MODELS.get(name, name) for kind, name in self.model_dump().items()}
        models = {name: load_model(name) for name in set(names.values())}
        return {kind: models[name] for kind, name in names.items()}


def describe_model(model: Model) -> ModelDescription:
    """Return `model` as the signed settings name it."""
    return ModelDescription(name=model.name, sha256=model.digest, card=model.card.model_dump(mode="json"))


class Look:
    def __init__(self, models: Mapping[str, Model], detector: Callable[[Model], Detector], analysis: Analysis) -> None:
        distinct = {id(model): model for model in models.values()}
        stages = {key: Detect(detector(model), analysis.min_confidence) for key, model in distinct.items()}
        self._stages = {Modality.Value(kind.upper()): stages[id(model)] for kind, model in models.items()}
        self._analysis = analysis
        self._model_fingerprints = {
            Modality.Value(kind.upper()): describe_model(model).fingerprint for kind, model in models.items()
        }
        self._stir = Stir(analysis.rigid_confidence)

    def process(self, picture: Picture) -> Report:
        if picture.pixels is not None:
            frame = picture.report.frame
            self._stages[frame.modality].process(picture)
            flag_mismatch(frame, self._analysis, self._model_fingerprints[frame.modality])
        self._stir.process(picture)
        return picture.report
