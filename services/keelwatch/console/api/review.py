"""Looking back: checking the logs, false alarms, and what the verdicts can teach."""

import tempfile
from datetime import datetime
from pathlib import Path
from typing import Annotated

from fastapi import Query
from fastapi.responses import PlainTextResponse, Response

from keelwatch.console import rates, shapes
from keelwatch.console.api.common import TheDesk
from keelwatch.console.training_set import write_training_set
from keelwatch.evidence.trust_file import read_trust
from keelwatch.evidence.verify import verify_bundle
from keelwatch.evidence.wording import findings
from keelwatch.shore import views
from keelwatch.shore.rest import EXPORTS, Who, Zip, api_router, attachment, download, selection_of
from keelwatch.shore.trust_file import trust_file

router = api_router("audit")


@router.get("/trust.yaml", response_class=PlainTextResponse)
def trusted_keys(who: Who, desk: TheDesk) -> Response:
    """For `keelwatch log verify --trust`. Take it once and keep it: it proves most when it is old."""
    return PlainTextResponse(trust_file(desk.database, desk.journal.origin, who), headers=attachment("trust.yaml"))


@router.get("/verification")
def verify(who: Who, desk: TheDesk, query: Annotated[views.BundleQuery, Query()]) -> list[shapes.Finding]:
    """Exports that bundle and runs the offline verifier on it, with this store's own keys."""
    with EXPORTS, tempfile.TemporaryDirectory(prefix="keelwatch-") as scratch:
        bundle, trust = Path(scratch, "bundle"), Path(scratch, "trust.yaml")
        desk.archive.bundle(who, bundle, query.site, selection_of(query))
        trust.write_text(trust_file(desk.database, desk.journal.origin, who))
        verdicts = verify_bundle(bundle, read_trust(trust))
    return [
        shapes.Finding.model_validate({"log": one.origin, "status": one.status, "sentences": list(findings(one))})
        for one in verdicts
    ]


@router.get("/false-alarms")
def false_alarms(
    who: Who, desk: TheDesk, site: views.Lowered | None = None, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> shapes.FalseAlarms:
    return rates.false_alarms(desk.archive, who, site, days)


@router.get("/training-set.zip", response_class=Zip)
def training_set(who: Who, desk: TheDesk, site: views.Lowered | None = None, since: datetime | None = None) -> Response:
    """Fire and smoke incidents that were closed as real or false, as a COCO set."""
    query = views.IncidentQuery(site=[site] if site else [], since=since)
    return download("training-set.zip", lambda out: write_training_set(desk.archive, who, query, out))
