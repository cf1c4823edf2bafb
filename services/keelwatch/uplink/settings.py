"""How a site reaches its shore centre, and how much of the link it may use."""

from typing import Annotated, Literal

from pydantic import Field

from keelwatch.core.settings_types import Address, File, Section, Spelling


class UplinkSettings(Section):
    shore: Address = Field(description="HOST:PORT. The host must be one of shore's uplink.names.")
    token_file: File | None = Field(default=None, description="An invitation, with which the site enrols itself.")
    kbit_s: float = Field(default=256, ge=1, le=10**7, description="The budget, both ways together.")
    mib_a_day: float | None = Field(
        default=None, gt=0, description="Past this in a UTC day, only alarms, thumbnails and the position are sent."
    )
    clips: Annotated[Literal["last", "on_request"], Spelling] = "last"
    contact_every_s: float = Field(default=15, ge=0.1, le=3600, description="For routine records, and for orders.")
    situation_every_s: float = Field(default=30, ge=0.1, le=86400)
    glimpse_every_s: float | None = Field(default=1800, ge=0.1, description="For each camera's latest picture.")
    patience_s: float = Field(
        default=5, ge=1, le=300, description="A call that takes longer is made again on a new connection."
    )
