"""The Resolve menu script, against a fake of the scripting API."""

import pytest

from tests.helpers.builders import FIRST_LINE, invoke_cli, make_timeline, save_otio


class FakeResolve:
    """The methods that the script calls, as Blackmagic's reference describes them, on one object."""

    EXPORT_OTIO, EXPORT_NONE = 15.0, 0.0

    def __init__(self, root):
        self.root, self.markers = root, {}

    def GetProjectManager(self):
        return self

    def GetCurrentProject(self):
        return self

    def GetCurrentTimeline(self):
        return self if self.root else None

    def Export(self, name, kind, subtype):
        return kind == self.EXPORT_OTIO and bool(save_otio(self.root, name))

    def AddMarker(self, frame, color, name, note, duration, custom_data):
        if (
            frame in self.markers
            or not name
            or color not in ("Red", "Yellow", "Green", "Blue", "Cyan")
        ):
            return False
        details = {"color": color, "duration": float(duration), "note": note, "name": name}
        self.markers[float(frame)] = details | {"customData": custom_data}
        return True

    def GetMarkers(self):
        return dict(self.markers)

    def DeleteMarkerAtFrame(self, frame):
        return bool(self.markers.pop(frame, None))


def run_from_menu(resolve, directory):
    (script,) = directory.glob("*.py")
    exec(script.read_text("utf-8"), {"resolve": resolve})


def test_the_menu_script_replaces_its_own_markers_and_keeps_the_editors(shot, tmp_path):
    (config := tmp_path / "réglages.toml").write_text('markers = "words"')
    assert invoke_cli("install-resolve", "--folder", tmp_path, "--config", config).exit_code == 0
    resolve = FakeResolve(
        make_timeline(90000, V1=[shot.clip()], A1=[shot.clip(transcript=FIRST_LINE)])
    )
    resolve.AddMarker(1, "Red", "Earlier", "", 1, "otio-vfa")
    resolve.AddMarker(2, "Red", "Imported", "Late. [otio-vfa]", 1, "")
    resolve.AddMarker(3, "Blue", "Mine", "", 1, "")
    run_from_menu(resolve, tmp_path)
    markers = resolve.GetMarkers()
    assert [marker["name"] for marker in markers.values()] == ["Mine", *FIRST_LINE.split()]
    assert list(markers)[1:] == pytest.approx([25 * word.start for word in shot.words], abs=3)

    config.write_text("markers = [")
    for _ in range(2):
        run_from_menu(resolve, tmp_path)
    assert config.name in resolve.markers.pop(0)["note"]
    assert resolve.markers == markers


def test_the_menu_script_needs_an_open_timeline(tmp_path, capsys):
    invoke_cli("install-resolve", "--folder", tmp_path)
    run_from_menu(FakeResolve(None), tmp_path)
    assert "open a timeline first" in capsys.readouterr().out
