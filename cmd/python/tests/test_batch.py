import pytest
from audit import effects

import bailinghub


def test_rows_from_a_list_and_from_a_file_are_the_same_writes(
    sandbox, hub, tmp_path, monkeypatch
):
    rows = [{"order_id": id, "note": "007"} for id in ("A-1001", "A-1002")]
    job = {"connection": "shop", "id": "note-{order_id}", "reason": "Recount"}
    hub.batch("order_note_add", rows, dry_run=True, **job)
    assert effects(sandbox) == []
    assert hub.batch("order_note_add", iter(rows), parallel=2, **job).executed == 2

    # A path is the caller's, although the process started in another folder.
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.csv").write_text(
        "order_id,note\nA-1001,007\nA-1002,007\nnone,x\n"
    )
    with pytest.raises(bailinghub.Refused) as raised:
        hub.batch("order_note_add", "notes.csv", report="report.csv", **job)
    assert (raised.value.result["replayed"], raised.value.result["refused"]) == (2, 1)
    assert "none" in (tmp_path / "report.csv").read_text()
    assert len(effects(sandbox)) == 2
