"""Runs the stages that need pixels so that an unexpected exception is a gap for one frame."""

from keelwatch.core.errors import ModelError
from keelwatch.core.failures import replace_with_gap
from keelwatch.core.messages_pb2 import Report
from keelwatch.core.picture import Picture
from keelwatch.dehaze.stage import Dehaze
from keelwatch.runtime.models import Look


def detect_or_skip(picture: Picture, dehaze: Dehaze, look: Look) -> Report:
    """Dehaze and detect. A ModelError is raised, as it concerns every frame; any other exception is a gap."""
    try:
        return look.process(dehaze.process(picture))
    except ModelError:
        raise
    except Exception as error:  # noqa: BLE001 - recorded as a gap
        replace_with_gap(picture.report, error)
        return picture.report
