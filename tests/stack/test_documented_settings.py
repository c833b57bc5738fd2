"""docs/deployment.md lists every setting, with its default."""

import re

from kinemap.core.settings import Settings
from tests.processes import ROOT


def test_the_table_of_settings_matches_the_code():
    rows = re.findall(r"^\| (`KINEMAP_.*?) \| (.*?) \|", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE)
    documented = {name.lower(): default for names, default in rows for name in re.findall(r"KINEMAP_(\w+)", names)}
    assert documented.keys() == {*Settings.model_fields, "secrets_dir"}
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, int):
            assert documented[name] == f"{field.default:,}"
