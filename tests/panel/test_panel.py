"""The Premiere panel, against a fake of Premiere, and its installer."""

import json
import re
import zipfile

from tests.helpers.builders import invoke_cli
from tests.helpers.node import run_node


def test_the_panel_passes_its_javascript_tests():
    output = run_node("--test", "--test-reporter=tap", "panel.test.js")
    assert re.search(r"# pass [1-9]\d*\n# fail 0\n", output), output


def test_the_installer_has_every_file_that_the_panel_loads(tmp_path):
    assert invoke_cli("install-premiere", "--folder", tmp_path).exit_code == 0
    with zipfile.ZipFile(tmp_path / "otio-vfa.ccx") as installer:
        texts = {name: installer.read(name).decode() for name in installer.namelist()}
    manifest = json.loads(texts["manifest.json"])
    script_names = re.findall(r'(?:src="|require\("\./)([\w.]+)', "".join(texts.values()))
    assert set(texts) == {"manifest.json", manifest["main"], *script_names}
    assert (manifest["manifestVersion"], manifest["host"]["app"]) == (5, "premierepro")
