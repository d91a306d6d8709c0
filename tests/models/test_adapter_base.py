import json

import pytest

from manyhop.engine.errors import BadInput
from manyhop.engine.models import loading
from manyhop.engine.settings import Settings


def readiness(folder, base, **reader):
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": base}))
    (folder / "adapter_model.safetensors").touch()
    changes = {"models": {"reader": {"adapter": folder, **reader}}}
    return loading.readiness(Settings().changed(changes))


def test_an_adapter_of_another_model_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(BadInput, match='name = "deepset/tinyroberta-squad2"'):
        readiness(tmp_path, "deepset/tinyroberta-squad2")


@pytest.mark.parametrize(
    ("base", "name"),
    [
        ("maker/Reader-L6", "maker/Reader-L6"),
        ("maker/Reader-L6", "mirror/reader-l-6-int8"),
        ("maker/Reader-L6", "/models/copy"),
        ("/elsewhere/copy", "maker/Reader-L6"),
        (None, "maker/Reader-L6"),
    ],
)
def test_an_adapter_goes_on_a_mirror_or_a_folder(tmp_path, base, name):
    assert name in [role.name for role in readiness(tmp_path, base, name=name)]
