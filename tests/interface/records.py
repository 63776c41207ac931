"""The text files that record what releases have promised, a line for each promise.

A line that goes is a broken promise: delete it by hand, and put the upgrade step in CHANGELOG.md.
What is new is no promise until it is released, which CHANGELOG.md shows by having no "Unreleased"
section. `--rewrite` then records it.
"""

from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
IS_RELEASE = "\n## Unreleased\n" not in (ROOT / "CHANGELOG.md").read_text()


def check_record(record, present, promised, *, rewrite, is_release=IS_RELEASE):
    """`present` is all that exists today, and `promised` the part that a release would promise."""
    recorded = set(record.read_text().splitlines())
    assert recorded <= present, f"programs rely on {sorted(recorded - present)}: put them back"
    if is_release and rewrite:
        record.write_text("".join(f"{line}\n" for line in sorted(recorded | promised)))
    elif is_release:
        assert promised <= recorded, f"--rewrite must record {sorted(promised - recorded)}"
