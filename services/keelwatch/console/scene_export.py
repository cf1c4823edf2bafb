"""The ships of a satellite scene as CSV and GeoJSON, numbered as the console numbers them."""

import csv
import io

from keelwatch.console.shapes import Findings

_CSV_COLUMNS = ("number", "lat", "lon", "confidence", "x1", "y1", "x2", "y2", "record")


def format_ships_csv(findings: Findings) -> str:
    """Return a header and one row for each ship, with its box in pixels of the scene."""
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(_CSV_COLUMNS)
    for number, ship in enumerate(findings.ships, start=1):
        lon, lat = ship.lon_lat or (None, None)
        writer.writerow([number, lat, lon, ship.confidence, *ship.box, findings.record])
    return output.getvalue()


def format_ships_geojson(findings: Findings) -> dict[str, object]:
    """Return an RFC 7946 feature collection with one feature for each ship."""
    features = []
    for number, ship in enumerate(findings.ships, start=1):
        geometry = {"type": "Point", "coordinates": ship.lon_lat} if ship.lon_lat else None
        properties = {"number": number, "confidence": ship.confidence, "box": ship.box, "record": findings.record}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return {"type": "FeatureCollection", "features": features}
