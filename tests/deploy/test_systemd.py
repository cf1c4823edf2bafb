import configparser
import shutil

from tests.deploy.support import ROOT, attempt, run

UNIT = ROOT / "deploy/systemd/keelwatch.service"


def test_systemd_accepts_the_unit(image):
    """With the image's /opt, which is laid out as the guide installs it."""
    view = ("bwrap", "--dev-bind", "/", "/", "--ro-bind", image.root / "opt", "/opt")
    verdict = attempt(*view, "systemd-analyze", "verify", "--man=no", "--recursive-errors=no", UNIT)
    assert (verdict.returncode, verdict.stderr) == (0, "")


def test_systemd_rates_it_as_confined():
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", UNIT)


def test_its_command_raises_an_alarm_with_only_its_own_folder_to_write(sandbox, fire_clip):
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(UNIT)
    service, state = unit["Service"], sandbox.directory(65532, 65532, 0o750)
    watch = sandbox.container(
        "watch",
        sandbox.host(),
        command=service["ExecStart"].split(),
        mounts=[(state, f"/var/lib/{service['StateDirectory']}", False), (sandbox.directory(), "/tmp", False)],
        directory=service["WorkingDirectory"],
    )
    watch.execute("keelwatch", "init")
    shutil.copyfile(fire_clip, state / "inbox/clip.mp4")
    watch.start().await_ready(lambda: "critical" in watch.log.read_text())
    assert watch.terminate() == 0
