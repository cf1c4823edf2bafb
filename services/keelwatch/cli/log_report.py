"""keelwatch log verify --report"""

from argparse import Namespace
from importlib.metadata import version

from keelwatch.cli.log_verify import checked, tell
from keelwatch.cli.output import Exit
from keelwatch.core.clock import now_us
from keelwatch.core.files import printable
from keelwatch.evidence import wording
from keelwatch.report.pages import write_page


def verify(options: Namespace) -> Exit:
    verdicts = checked(options)
    status = tell(verdicts, as_json=options.json)
    write_page(
        options.report,
        "verification.html",
        verdicts=verdicts,
        wording=wording,
        printable=printable,
        status={Exit.OK: "verified", Exit.PARTIAL: "partial"}.get(status, "failed"),
        bundle=options.bundle.name,
        trusted=f"the trust file {options.trust.name}" if options.trust else "the key that was given",
        checked_at_us=now_us(),
        version=version("keelwatch"),
    )
    return status
