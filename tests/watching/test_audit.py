import json

import pytest
from PIL import Image

import oat_data
from oat_cli.main import main
from oat_runtime import OatError, WorldModel
from oat_runtime.audit import audit
from tests.runtime.discs import ROBOT_BUNDLE
from tests.watching.scenes import after, push

ODD_NAME = '../<script>alert("é")</script>'


def episodes():
    faulty = after(11, green=(19, 24))
    return [push(15, "a"), oat_data.Episode.of(faulty.observations, faulty.actions, ODD_NAME), push(17, "c")]


def test_the_faulty_episode_comes_first_with_its_moment_and_clip(watching, tmp_path):
    first, *others = audit(watching, episodes(), tmp_path / "out", "<b>")
    assert (first.name, first.cause, first.step, first.seconds) == (ODD_NAME, "dropped", 12, 1.2)
    assert first.suspicion > 1 > others[0].suspicion >= others[1].suspicion and others[0].cause is None
    page = (tmp_path / "out/audit.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<b>" not in page and "1. <bdi>../&lt;script&gt;" in page
    with Image.open(tmp_path / "out/clips/1.gif") as clip:
        corners = [clip.seek(t) or clip.convert("RGB").getpixel((0, 0)) for t in (11, 12)]
    assert corners == [(255, 255, 255), (255, 0, 0)] and watching.state is None


def test_a_world_for_a_bgr_camera_audits_alike(watching, watching_bundle, tmp_path):
    for_opencv = WorldModel(watching_bundle, bgr=True)
    assert audit(for_opencv, episodes()[1:2], tmp_path / "bgr") == audit(watching, episodes()[1:2], tmp_path / "rgb")
    assert (tmp_path / "bgr/clips/0.gif").read_bytes() == (tmp_path / "rgb/clips/0.gif").read_bytes()
    assert for_opencv.bgr


def test_only_an_earlier_audit_is_replaced(watching, tmp_path):
    audit(watching, episodes()[:2], tmp_path / "out")
    audit(watching, episodes()[:1], tmp_path / "out")
    assert [path.name for path in (tmp_path / "out/clips").iterdir()] == ["0.gif"]
    with pytest.raises(OatError, match="would be lost"):
        audit(watching, episodes(), tmp_path)
    with pytest.raises(OatError, match="not calibrated"):
        audit(WorldModel(ROBOT_BUNDLE), episodes(), tmp_path / "other")


def test_the_command_prints_json(watching_bundle, tmp_path, capsys):
    oat_data.convert(episodes(), tmp_path / "data", step_seconds=0.1, workers=1)
    capsys.readouterr()
    assert main(["audit", str(watching_bundle), str(tmp_path / "data"), "--out", str(tmp_path / "out"), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["false_alarms"] == 0.1 and [each["cause"] for each in printed["episodes"]] == ["dropped", None, None]
