"""Sets a model's thresholds on the pictures that its training held out."""

from dataclasses import replace

import numpy as np

from keelwatch.core.settings import SensorSettings
from keelwatch.detect.card import Model
from keelwatch.detect.detector import Detector
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.detect.found import CONFIDENCE
from keelwatch.training.corpus import Corpus
from keelwatch.training.crops import BURNING
from keelwatch.training.scoring import Curve, Examiner, Trial

_FEWEST_TARGETS, _FEWEST_QUIET_PICTURES = 50, 80
_FALSE_ALARM_SHARE = 0.008
"""For each of fire and smoke, so that together they flag under 2% of quiet pictures."""
_LOWEST, _HIGHEST = 0.15, 0.7


def held_out_trials(model: Model, corpus: Corpus) -> list[Trial]:
    sensor = SensorSettings(kind="satellite" if corpus.recipe.overhead else "visible")
    # A camera's thresholds must hold for video, whose frames get no second look.
    twice = model.card.second_look and corpus.recipe.overhead
    model = replace(model, card=model.card.model_copy(update={"second_look": twice}))
    examiner = Examiner(Detector(model, OpenVinoEngine(model)), sensor)
    trials = []
    for part in corpus.parts:
        judged = part.labels | {
            label for label, weight in zip(corpus.recipe.classes, part.background, strict=True) if weight == 1
        }
        trials += [examiner.examine(picture, judged) for picture in part.held_out]
    return trials


def thresholds(model: Model, corpus: Corpus) -> dict[str, float]:
    """Fire and smoke by their false alarms, vessels by the best F1."""
    trials, chosen = held_out_trials(model, corpus), dict(model.card.thresholds)
    quiet = [trial for trial in trials if not any(box.label in BURNING for box in trial.picture.boxes)]
    for label in chosen:
        curve = Curve.of(trials, label)
        alarms = [trial.found_as(label)[:, CONFIDENCE].max(initial=0) for trial in quiet if label in trial.labels]
        if curve.targets < _FEWEST_TARGETS or not len(curve.f1):
            continue
        if label not in BURNING:
            best = curve.confidence[curve.f1.argmax()]
        elif len(alarms) >= _FEWEST_QUIET_PICTURES:
            best = np.quantile(alarms, 1 - _FALSE_ALARM_SHARE)
        else:
            continue
        chosen[label] = round(float(np.clip(best, _LOWEST, _HIGHEST)), 2)
    return chosen
