import contextlib
import gzip
import math
from importlib import resources

import numpy as np
import pytest

import as_core
from as_core import InputError, Model
from helpers import SHARED, brute_force, log_joint, needs_shared

pyagrum = pytest.importorskip("pyagrum")
pgmpy_factors = pytest.importorskip("pgmpy.factors.discrete")
pgmpy_models = pytest.importorskip("pgmpy.models")
readwrite = pytest.importorskip("pgmpy.readwrite")

WRITERS = SHARED / "formats/writers"
P_C1 = 0.337864


def probability(model, evidence):
    return math.exp(brute_force(model.with_evidence(evidence)))


def joint(model):
    """The probabilities, with the variables in the order of their names."""
    return np.exp(log_joint(model)).transpose(np.argsort(model.names))


@pytest.fixture
def network():
    pyagrum.initRandom(1)
    return pyagrum.fastBN("A[2]->D[5]<-B[3];C[4]->D")


@needs_shared
@pytest.mark.parametrize("suffix", ["bif", "net", "xml", "xdsl"])
def test_named_formats_keep_names_and_every_digit(tmp_path, suffix):
    path = WRITERS / f"network.{suffix}"
    windows = tmp_path / "network.txt"
    windows.write_bytes(
        ("\ufeff\n" + path.read_text()).replace("\n", "\r\n").replace("0.3 ", "0.3\xa0").encode()
    )
    for model in as_core.load(path), as_core.load(windows):
        assert probability(model, "C=c1") == pytest.approx(P_C1, abs=1e-6)
        assert probability(model, "B=b0") == pytest.approx(0.123456789012, rel=1e-14)


@needs_shared
def test_both_libraries_objects():
    path = str(WRITERS / "network.bif")
    for model in (
        Model.from_pgmpy(readwrite.BIFReader(path).get_model()),
        Model.from_pyagrum(pyagrum.loadBN(path)),
    ):
        assert model.states[model.names.index("B")] == ("b0", "b1", "b2")
        assert probability(model, {"C": "c1"}) == pytest.approx(P_C1, abs=1e-6)


@pytest.mark.parametrize("suffix", ["bif", "net", "bifxml", "xdsl"])
def test_what_pyagrum_saves_reads_back(tmp_path, network, suffix):
    pyagrum.saveBN(network, path := str(tmp_path / f"n.{suffix}"))
    if suffix == "xdsl":
        with pytest.raises(InputError, match=r"xdsl\.table_order=pyagrum"):
            as_core.load(path)
    model = as_core.load(path, options={"xdsl.table_order": "pyagrum"})
    np.testing.assert_allclose(joint(model), joint(Model.from_pyagrum(network)), rtol=1e-4)
    expected = pyagrum.getPosterior(network, target="D").toarray()
    np.testing.assert_allclose(joint(model).sum((0, 1, 2)), expected, rtol=1e-4)


@pytest.mark.parametrize("writer", ["BIFWriter", "NETWriter", "XMLBIFWriter", "XDSLWriter"])
def test_what_pgmpy_saves_reads_back(tmp_path, network, writer):
    pyagrum.saveBN(network, path := str(tmp_path / "n.bif"))
    theirs = readwrite.BIFReader(path).get_model()
    getattr(readwrite, writer)(theirs).write(path := str(tmp_path / "n"))
    np.testing.assert_allclose(joint(as_core.load(path)), joint(Model.from_pgmpy(theirs)), atol=1e-4)


def test_uai_files_from_each_writer(tmp_path, network):
    field = pyagrum.fastMRF("A[2]--B[3]--C[4];C--D[2];D--A")
    paths = [str(tmp_path / name) for name in ("bayes.uai", "markov.uai", "pgmpy.uai", "n.bif")]
    pyagrum.saveBN(network, paths[0])
    pyagrum.saveMRF(field, paths[1])
    pyagrum.saveBN(network, paths[3])
    readwrite.UAIWriter(readwrite.BIFReader(paths[3]).get_model(), round_values=6).write(paths[2])
    truths = log_joint(Model.from_pyagrum(network)), log_joint(Model.from_pyagrum(field))
    by_size = truths[0].transpose(np.argsort(truths[0].shape))
    for path, writer, truth in zip(paths, ["pyagrum", "pyagrum", "pgmpy"], [*truths, by_size], strict=False):
        with pytest.raises(InputError, match=f"uai.table_order={writer}"):
            as_core.load(path)
        model = as_core.load(path, options={"uai.table_order": writer})
        np.testing.assert_allclose(np.exp(log_joint(model)), np.exp(truth), rtol=1e-4, atol=1e-6)


def test_a_pyagrum_field_keeps_its_marginals():
    pyagrum.initRandom(2)
    field = pyagrum.fastMRF("A[2]--B[3]--C[4];C--D[2];D--A")
    weights = joint(Model.from_pyagrum(field)).sum((0, 2, 3))
    expected = pyagrum.ShaferShenoyMRFInference(field).posterior("B").toarray()
    np.testing.assert_allclose(weights / weights.sum(), expected)


@pytest.mark.parametrize("name", ["asia", "sachs", "alarm", "insurance", "hailfinder", "hepar2"])
def test_the_most_probable_assignment_of_a_bnlearn_network_is_pyagrums(name, tmp_path):
    packed = resources.files("pgmpy") / f"utils/example_models/{name}.bif.gz"
    if not packed.is_file():
        pytest.skip("this pgmpy comes without the bnlearn networks")
    (path := tmp_path / "n.bif").write_bytes(gzip.decompress(packed.read_bytes()))
    network, rng, compared = pyagrum.loadBN(str(path)), np.random.default_rng(0), 0
    model, ours = Model.from_pyagrum(network), network.completeInstantiation()
    rows = as_core.sample(model, 30, probes=1, seed=0).values
    for row, share in zip(rows, np.linspace(0.2, 0.8, 30), strict=True):
        evidence = {model.names[v]: model.states[v][x] for v, x in enumerate(row) if rng.random() < share}
        best = as_core.most_probable(model.with_evidence(evidence), probes=1, seed=0)
        assert best.status == "exact" and evidence.items() <= best.values.items()
        ours.fromdict(dict(best.values))
        engine = pyagrum.LazyPropagation(network)
        engine.setEvidence(evidence)
        with contextlib.suppress(pyagrum.FatalError):  # pyAgrum 3.3 often fails here with "Empty tensor"
            for assignment in ours, engine.mpe():  # they may differ where there is a tie
                log10_weight = network.log2JointProbability(assignment) * math.log10(2)
                assert best.log10_weight == pytest.approx(log10_weight, abs=1e-9)
            compared += 1
    assert compared >= 5


def test_pgmpy_factors_are_aligned_by_state_name():
    field = pgmpy_models.DiscreteMarkovNetwork([(1, 0)])
    field.add_factors(
        pgmpy_factors.DiscreteFactor(
            [1, 0], [2, 3], [1, 2, 3, 4, 5, 6], state_names={1: ["on", "off"], 0: [0, 1, 2]}
        ),
        pgmpy_factors.DiscreteFactor([1], [2], [10, 100], state_names={1: ["off", "on"]}),
    )
    assert probability(Model.from_pgmpy(field), {1: "on", 0: 2}) == pytest.approx(300)


@pytest.mark.parametrize("convert", [Model.from_pgmpy, Model.from_pyagrum])
def test_other_objects_are_refused(convert):
    with pytest.raises(InputError, match="not a str"):
        convert("asia.bif")


@pytest.mark.parametrize("writer", ["BIFWriter", "NETWriter", "XMLBIFWriter", "XDSLWriter"])
def test_pgmpy_saves_names_with_spaces_and_properties(tmp_path, writer):
    states = {"air temp": ["very cold", "(0, 10]"], "wind speed": ["only"], "alarm": ["off", "on"]}
    theirs = pgmpy_models.DiscreteBayesianNetwork([("air temp", "alarm"), ("wind speed", "alarm")])
    theirs.add_cpds(
        pgmpy_factors.TabularCPD("air temp", 2, [[0.25], [0.75]], state_names=states),
        pgmpy_factors.TabularCPD("wind speed", 1, [[1.0]], state_names=states),
        pgmpy_factors.TabularCPD("alarm", 2, [[0.9, 0.4], [0.1, 0.6]], list(states)[:2], [2, 1], states),
    )
    theirs.nodes["alarm"]["position"] = (40, 75)
    getattr(readwrite, writer)(theirs).write(path := str(tmp_path / "n"))
    assert probability(as_core.load(path), "alarm=on") == pytest.approx(0.475)


@pytest.mark.parametrize("kind", ["OR", "AND", "NoisyOR", "NoisyAND", "Logit"])
def test_pyagrum_nodes_that_store_no_table(kind):
    network, child = pyagrum.BayesNet(), pyagrum.LabelizedVariable("y", "", 2)
    is_weighted = kind not in ("OR", "AND")
    getattr(network, f"add{kind}")(child, *[0.1] * is_weighted)
    for name, weight in ("a", 0.6), ("b", 0.2):
        network.add(name, 2)
        network.cpt(name).fillWith([weight / 2, 1 - weight / 2])
        network.addWeightedArc(name, "y", weight) if is_weighted else network.addArc(name, "y")
    expected = pyagrum.getPosterior(network, evs={"a": 1}, target="y")[0] * 0.7
    assert probability(Model.from_pyagrum(network), {"a": 1, "y": 0}) == pytest.approx(expected)
