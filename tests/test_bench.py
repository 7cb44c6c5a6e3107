"""The speed table's harness. Nothing here is timed."""

from importlib import import_module
from types import ModuleType

import pytest
from bench import GROUPS
from speed import table
from speed.harness import Check, Measured, Row, case, cases_in


def row(name, ours_s, peer_s):
    return Row(name, "work", Measured(ours_s, 0.1, None, 0), "peer", Measured(peer_s, 0.2, None, 0))


def test_a_refresh_keeps_the_other_rows_unless_they_are_from_another_machine(tmp_path, monkeypatch):
    group, path = ModuleType("group", "Things."), tmp_path / "page.md"
    group.first, group.second = (case({})(row)._replace(name=name) for name in ("first", "second"))
    path.write_text(f"Before.\n{table.START}\n{table.END}\nAfter.\n")
    for new in (row("second", 1, 30), row("first", 1, 3), row("first", 2, 3), Row("second", "work", note="skipped")):
        table.Page(path, [group]).update(new.case, [new])
    text = path.read_text()
    assert [line for line in text.splitlines() if line.startswith("| `")] == [
        "| `first` | work | 2.0 s, 100 MB | peer | 3.0 s, 200 MB | **1.5x** |  |",
        "| `second` | work | 1.0 s, 100 MB | peer | 30 s, 200 MB | 30x |  |",
    ]
    assert (text.splitlines()[0], text.splitlines()[-1]) == ("Before.", "After.")

    monkeypatch.setattr(table, "machine", lambda: "Another machine.")
    table.Page(path, [group]).update("first", [row("first", 1, 3)])
    assert "`second`" not in path.read_text()


@pytest.mark.parametrize(("rule", "passes"), [("same", [0, 1, 0]), ("lower", [1, 1, 0]), ("higher", [0, 1, 1])])
def test_worse_work_than_the_peers_fails_its_check(rule, passes):
    assert [Check("score", rule, 0.5).compare(ours, 1.0)[1] for ours in (0.0, 1.2, 2.0)] == passes


def test_every_case_can_be_imported_and_has_a_name_of_its_own():
    names = [each.name for group in GROUPS for each in cases_in(import_module(f"speed.cases.{group}"))]
    assert len(set(names)) == len(names) > len(GROUPS)
