"""keelwatch init and keelwatch check"""

import os
from argparse import Namespace
from importlib.resources import files
from typing import TYPE_CHECKING

from keelwatch.cli.output import Exit, emit, say
from keelwatch.core.errors import InputError

if TYPE_CHECKING:
    from keelwatch.watch.settings import Watched


def init(options: Namespace) -> Exit:
    path = options.file / "site.yaml" if options.file.is_dir() else options.file
    if path.exists():
        raise InputError(f"{path} exists, and was left as it is")
    (path.parent / "inbox").mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:  # it may hold passwords
        file.write(files("keelwatch.watch").joinpath("site.yaml").read_bytes())
    say(f"Wrote {path}. Add your cameras to it, then try them with `keelwatch check {path}`.")
    return Exit.OK


def check(options: Namespace) -> Exit:
    from keelwatch.watch import check as trials  # noqa: PLC0415 - init needs none of it

    site = _validated(options)
    findings = [trials.Finding("file", True, "valid")]
    if options.pictures:
        options.pictures.mkdir(parents=True, exist_ok=True)
    if not options.file_only:
        findings += trials.check(site, options.pictures, send_alerts=options.send_alerts)
    for finding in findings:
        if options.json:
            emit(finding._asdict())
        elif finding.warning:
            say(f"WARN   {finding.part}: {finding.text}. Warning: {finding.warning}")
        else:
            say(f"{'ok    ' if finding.ok else 'FAILED'} {finding.part}: {finding.text}")
    return Exit.OK if all(finding.ok for finding in findings) else Exit.BAD_INPUT


def _validated(options: Namespace) -> Watched:
    if options.site:
        from keelwatch.services.config import read_config  # noqa: PLC0415

        return read_config(options.file).site(options.site)
    from keelwatch.watch.settings import read_site  # noqa: PLC0415

    (site := read_site(options.file)).models.loaded()
    return site
