from tests.deploy.support import run


def test_it_scans_a_clip_as_its_own_user_on_a_read_only_root(sandbox, fire_clip):
    mounts = [(fire_clip, "/clip.mp4", True), (sandbox.directory(65532, 65532, 0o755), "/data", False)]
    scan = sandbox.container(
        "scan", sandbox.host(), args=["scan", "/clip.mp4", "--json"], mounts=mounts, directory="/data"
    )
    assert '"type":"incident"' in scan.start().finish().replace(" ", "")
    assert scan.execute("id", "-u") == "65532\n"
    assert "Read-only" in scan.attempt("touch", "/opt/keelwatch/file").stderr
    key = scan.execute("keelwatch", "log", "key")
    scan.execute("keelwatch", "log", "export", "--out", "bundle.zip")
    assert "VERIFIED" in scan.execute("keelwatch", "log", "verify", "bundle.zip", "--key", key)


def test_it_holds_no_build_tool_and_nothing_that_grants_root(image):
    assert image.size < 1.4e9, "something large came in, such as PyTorch"
    assert not run("find", image.root, "-type", "f", "-perm", "/6000")
    programs = {
        path.name
        for folder in ("usr/bin", "usr/local/bin", "opt/keelwatch/bin")
        for path in (image.root / folder).iterdir()
    }
    assert not programs & {"uv", "pip", "gcc", "curl", "wget"}
