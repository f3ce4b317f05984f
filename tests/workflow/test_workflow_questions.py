import pytest

import lbmlib

MODULE = """
def halves(x, family, g, m, rng):
    return x.mean(1) > x.mean(), x.mean(0) > x.mean()

def other(x, family, g, m, rng):
    raise RuntimeError("not yet")
"""


def test_a_sweep_of_two_functions_refits_only_the_one_that_is_edited(new_study):
    study, target = new_study(), "results/tiny/waits/estimates.nc"
    waits = study.config["scenarios"]["waits"]
    waits |= {"sweep": {"gap": [1, 4]}, "alpha": [[-1, "-1 - gap"], [-6, -0.5]]}
    waits["estimators"] = ["complete", "halves", "other"]
    study.config["estimators"] = {"halves": "my_module:halves", "other": "my_module:other"}
    assert "estimators.halves: there is no module" in study.run(target, succeeds=False)

    (study.folder / "my_module.py").write_text(MODULE)
    assert study.jobs(target)["fit"] == 2 * 3
    failed = study.open("waits").failed.sum("replicate").squeeze()
    assert failed.sel(estimator=["halves", "other"]).values.tolist() == [[0, 6], [0, 6]]
    assert list(failed.gap) == [1, 4]
    with pytest.raises(ValueError, match="name one of waits@gap=1, waits@gap=4"):
        lbmlib.regenerate(study.results, "waits", 14, 14, 0)

    (study.folder / "my_module.py").write_text(MODULE.replace("not yet", "never"))
    waits["sweep"]["gap"].append(2)
    assert study.jobs(target, "--dry-run")["fit"] == 2 + 3


def test_a_fit_made_while_its_code_is_edited_is_not_kept(new_study):
    study = new_study()
    study.config["scenarios"]["waits"]["estimators"] = ["halves"]
    study.config["scenarios"]["waits"]["statements"] = []
    study.config["estimators"] = {"halves": "my_module:halves"}
    edits_itself = "with open(__file__, 'a') as file: file.write('print(1)\\n')\n"
    (study.folder / "my_module.py").write_text(MODULE + edits_itself)
    output = study.run("results/tiny/waits/estimates.nc", succeeds=False)
    assert "has changed since the run began" in output and not study.chunks()
