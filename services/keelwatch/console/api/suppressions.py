"""Hot work aboard: suppress fire and smoke alarms in zones, a camera or a space."""

from typing import Annotated

from fastapi import Depends
from pydantic import BaseModel, Field

from keelwatch.console.api.common import Operator, TheDesk
from keelwatch.console.hot_work import CameraChoice, HotWork, SuppressionRequest, SuppressionView
from keelwatch.shore import views
from keelwatch.shore.rest import api_router

router = api_router("hot work")


class SuppressionList(BaseModel):
    suppressions: list[SuppressionView] = Field(description="Those that are in force or scheduled.")
    cameras: list[CameraChoice] = Field(description="The cameras, spaces and zones that can be suppressed.")


async def _get_hot_work(desk: TheDesk) -> HotWork:
    return HotWork(desk.journal, desk.cameras)


HotWorkDependency = Annotated[HotWork, Depends(_get_hot_work)]


@router.get("/suppressions")
def list_suppressions(hot_work: HotWorkDependency) -> SuppressionList:
    """Every suppression, whether it was ordered here or on the command line."""
    return SuppressionList(suppressions=hot_work.list_suppressions(), cameras=hot_work.list_cameras())


@router.post("/suppressions", status_code=204)
def create_suppression(who: Operator, hot_work: HotWorkDependency, request: SuppressionRequest) -> None:
    """Adds a signed record with the caller as its author. Other suppressions are unaffected."""
    hot_work.suppress(who, request)


@router.delete("/suppressions/{suppression_id}", status_code=204)
def end_suppression(who: Operator, hot_work: HotWorkDependency, suppression_id: views.Word) -> None:
    """Ends one suppression, or cancels it if it has not started."""
    hot_work.end_suppression(who, suppression_id)
