"""Where a site learns its position and heading, and hears AIS."""

from typing import Self

from pydantic import Field, model_validator

from keelwatch.core.settings_types import Address, File, Section


class NmeaSource(Section):
    tcp: Address | None = Field(None, description="The server to connect to.")
    udp: Address | None = Field(None, description="The address of ours to listen on.")
    file: File | None = Field(None, description="A log that grows, a pipe, or a serial port that is already set up.")
    replay: bool = Field(False, description="Play the file from its start, at the pace of its fixes.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.tcp, self.udp, self.file))) != 1:
            raise ValueError("give one of tcp, udp and file")
        if self.replay and not self.file:
            raise ValueError("only a file can be replayed")
        return self

    def __str__(self) -> str:
        return self.file.name if self.file else f"tcp {self.tcp}" if self.tcp else f"udp {self.udp}"


class FixedPosition(Section):
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    heading_deg: float = Field(0, ge=0, le=360, description="What the cameras' facing_deg is measured from.")


class NavigationSettings(Section):
    sources: tuple[NmeaSource, ...] = Field((), max_length=16)
    fixed: FixedPosition | None = Field(None, description="For a site that does not move.")
    stale_s: float = Field(30, ge=2, le=3600, description="Without a fix for this long, the position is lost.")
    ais_listen_s: float = Field(
        200, ge=0, le=3600, description="No contact lacks AIS before this: a ship at anchor reports every 3 minutes."
    )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.sources and not self.fixed:
            raise ValueError("give sources, or a fixed position")
        return self
