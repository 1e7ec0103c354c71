import json
import re

import pytest
from aloi import valider_sortie
from conftest import DATA
from hypothesis import given, settings
from hypothesis import strategies as st

PAGE = (DATA / "source/valider-sortie.fr.txt").read_text()
REFERENCE = {"json": json}
exec(PAGE[PAGE.index("TYPE_MAP =") : PAGE.index("←")], REFERENCE)
NAMES = st.sampled_from(["nom", "l'âge", 'a"b', "", "\n"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner), max_leaves=4)
SPECS = st.fixed_dictionaries(
    {"type": st.sampled_from(["str", "int", "float", "bool", "list"])},
    optional={"obligatoire": st.sampled_from([True, False, None, 1])},
)


def test_the_reference_tests_hold():
    tests = PAGE[PAGE.index("Tests (4/5)") : PAGE.index("Solution officielle")]
    code = re.findall(r"^(?:import|schema =|r =|assert) .*", tests, re.MULTILINE)
    assert sum(line.startswith("assert") for line in code) == 8
    exec("\n".join(code), {"valider_sortie": valider_sortie})


@settings(derandomize=True, database=None, max_examples=400, deadline=None)
@given(
    st.dictionaries(NAMES, VALUES), st.dictionaries(NAMES, SPECS), st.booleans(), st.sampled_from([None, None, -1, 5])
)
def test_generated_inputs_agree_with_the_reference(value, schema, is_ascii, cut):
    # The reference takes a bool for a number.
    schema = {k: v for k, v in schema.items() if not (type(value.get(k)) is bool and v["type"] in ("int", "float"))}
    text = json.dumps(value, ensure_ascii=is_ascii)[:cut]
    assert repr(valider_sortie(text, schema)) == repr(REFERENCE["valider_sortie"](text, schema))


@pytest.mark.parametrize(
    "text", [None, 5, "\ud800", '"\\ud800"', b"\xff", '{"n": NaN}', "```{}```", "[" * 100_000, "9" * 200_000]
)
def test_what_is_no_json(text):
    wrapped = f'{{"n": {text}}}' if text == "9" * 200_000 else text
    assert valider_sortie(wrapped, {}) == {"valide": False, "erreur": "JSON invalide"}


def test_where_the_reference_is_wrong():
    schema = {"n": {"type": "int"}}
    assert valider_sortie('{"n": true}', schema)["erreur"] == "Type incorrect pour n: attendu int, recu bool"
    assert valider_sortie("[]", schema)["erreur"] == "Type incorrect pour $: attendu dict, recu list"
    assert valider_sortie('{"n": 1%s}' % ("0" * 5000), schema)["donnees"]["n"] == 10**5000
    for wrong, error in [
        ({"n": {"type": "date"}}, ValueError),
        ({"n": {}}, ValueError),
        (None, TypeError),
        ({"n": "int"}, TypeError),
    ]:
        with pytest.raises(error):
            valider_sortie("{}", wrong)
