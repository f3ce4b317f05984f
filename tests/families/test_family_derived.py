"""The built-in families are stored ready derived."""

import json

from lbmlib.families import catalogue

REWRITE = 'python -c "from lbmlib.families.catalogue import *; write_derived()"'


def test_the_stored_families_are_what_sympy_derives(tmp_path):
    catalogue.write_derived(tmp_path / "fresh.json")
    fresh, stored = (
        json.loads(path.read_text()) for path in (tmp_path / "fresh.json", catalogue.DERIVED)
    )
    # Which form rounds best, and where, may differ between processors.
    for family in *fresh.values(), *stored.values():
        curves = family["definition"]["curves"]
        curves.update({name: curve["exact"] for name, curve in curves.items()})
        family["definition"]["reach"] = [round(end, 6) for end in family["definition"]["reach"]]
    assert stored == fresh, f"run: {REWRITE}"


def test_an_edited_description_is_derived_afresh(monkeypatch):
    edited = catalogue.built_in()["gamma"] | {"constants": {"shape": 7}}
    monkeypatch.setitem(catalogue.built_in(), "gamma", edited)
    assert catalogue._named.__wrapped__("gamma").constants == {"shape": 7}
