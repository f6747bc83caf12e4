"""A later run replaces its own paperwork, and never a file that someone has edited."""

import pytest

from otio_vfa.core.errors import OutputError
from otio_vfa.review.cue_sheets.checksums import replace_unedited_files


@pytest.mark.parametrize("old_record", ["", "3", "[1]", "{}"])
def test_an_edited_file_stops_the_run_until_it_is_moved(tmp_path, old_record):
    paths, record_path = [tmp_path / "a.csv", tmp_path / "b.xlsx"], tmp_path / ".record.json"
    record_path.write_text(old_record)
    for content in (b"first", b"second"):
        replace_unedited_files(dict.fromkeys(paths, content), record_path)
    paths[1].write_bytes(b"edited")
    with pytest.raises(OutputError, match=r"b\.xlsx has been edited"):
        replace_unedited_files(dict.fromkeys(paths, b"third"), record_path)
    assert [path.read_bytes() for path in paths] == [b"second", b"edited"]
    paths[1].unlink()
    replace_unedited_files(dict.fromkeys(paths, b"third"), record_path)
    assert [path.read_bytes() for path in paths] == [b"third", b"third"]
