"""Models as files, and samples as CSV."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import as_core
from as_bench import sheets
from as_core import InputError, Model
from as_formats.spreadsheet import samples_csv
from helpers import log_joint

logs = st.floats(-5, 5) | st.floats(-1e14, 1e14) | st.floats(-760, -690) | st.just(-np.inf)


@st.composite
def models(draw):
    sizes = np.array(draw(st.lists(st.integers(1, 3), max_size=3)), int)
    scopes = [
        draw(st.permutations(range(len(sizes))))[: draw(st.integers(0, 3))]
        for _ in range(draw(st.integers(0, 3)))
    ]
    factors = [(scope, [draw(logs) for _ in range(sizes[scope].prod())]) for scope in scopes]
    evidence = {v: draw(st.integers(0, size - 1)) for v, size in enumerate(sizes) if draw(st.booleans())}
    return Model.from_factors(sizes, factors, log=True, evidence=evidence)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(models(), st.sampled_from(["m.uai", "m.LG", "m.uai.gz", "m.lg.xz"]))
def test_a_saved_model_gives_every_assignment_its_weight(tmp_path_factory, model, name):
    model.save(path := tmp_path_factory.mktemp("saved") / name)
    twin = as_core.load(path)
    entries = model.factors.log_values
    np.testing.assert_allclose(twin.factors.log_values[: len(entries)], entries, rtol=1e-15, atol=1e-15)
    scale = np.abs(entries[entries > -np.inf]).max(initial=1)
    np.testing.assert_allclose(log_joint(twin), log_joint(model), atol=1e-14 * scale)


def test_tables_are_written_across_parts(tmp_path):
    rng = np.random.default_rng(0)
    model = Model.from_factors(
        [256, 256], [(s, rng.random(256 ** len(s))) for s in ([1, 0], [0], [0, 1], [])]
    )
    model.save(tmp_path / "m.lg")
    for ours, theirs in zip(model.factors, as_core.load(tmp_path / "m.lg").factors, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("m.bif", "saved as .uai"), ("m.uai", "save it as .LG"), ("no/m.lg", "cannot be written")],
)
def test_a_refusal_leaves_no_file(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        Model.from_factors([], [([], -1e20)], log=True).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_plain_number_is_no_formula():
    states = ["-1", "+1", "-2.5e-3", "-1+A1", "=1", "-"]
    text = "".join(samples_csv(["-7"], [states], np.arange(6)[:, None], None))
    assert text.split() == ["-7", "-1", "+1", "-2.5e-3", "'-1+A1", "'=1", "'-"]


def test_a_results_file_may_have_an_apostrophe_before_a_number():
    assert sheets.Record({"name": "'-1"}, "", ",").text("name") == "-1"


def test_a_save_that_fails_midway_leaves_the_old_file(tmp_path, monkeypatch):
    def broken(*_):
        yield "MARKOV"
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.uai.gz"
    as_core.Model.from_ising([0.5], {}).save(path)
    before = path.read_bytes()
    monkeypatch.setattr("as_formats.saving._pieces", broken)
    with pytest.raises(as_core.InputError, match="No space"):
        as_core.Model.from_ising([1.5], {}).save(path)
    assert path.read_bytes() == before
