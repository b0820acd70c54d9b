"""`mien demo`, which makes its calls in real time."""


def test_the_demo_says_that_it_is_synthetic_and_tells_its_callers_apart(mien, tmp_path):
    ran = mien.run("demo", "--keep", tmp_path / "videos", expect=0)
    assert len(list(tmp_path.glob("videos/*.mp4"))) == 3
    assert "Warning" not in ran.stderr
    lines = ran.stdout.splitlines()
    assert "synthetic" in lines[0]
    endings = [line.split(":")[0] for line in lines if ": The caller" in line]
    assert endings == ["genuine", "suspect"]
    assert [profile["name"] for profile in mien.json("profiles")["data"]] == ["owner"]
