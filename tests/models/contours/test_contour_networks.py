"""The networks of contours: architectures, losses, recipes, checkpoints and live prediction."""

import numpy as np
import pytest
import soundfile

import avec_compare as ac
from avec_compare.features.cache import FeatureCache
from avec_compare.models import create_model, networks
from avec_compare.models.contours import cnn, losses, lstm

pytestmark = pytest.mark.slow


def test_parameter_counts_match_the_paper():
    assert cnn.build_network(47, 1, cnn.CnnSettings().kernel_sizes, False).count_params() == 416_001
    assert lstm.build_network(47, 1, lstm.LAYER_UNITS, True).count_params() == 700_993


@pytest.mark.parametrize("loss", losses.LOSSES.values())
def test_loss_is_one_minus_ccc_and_ignores_padding(loss):
    x, y = np.random.default_rng(0).normal(size=(2, 50)).astype(np.float32)
    y += x
    ccc = 2 * np.cov(x, y, ddof=0)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)
    padded = [
        np.pad(values, (0, 9), constant_values=fill)[None, :, None]
        for values, fill in ((x, np.nan), (y, 7))
    ]
    assert float(loss(*padded)) == pytest.approx(1 - ccc, abs=1e-5)


@pytest.mark.parametrize(
    ("build", "arguments"),
    [(cnn.build_network, ((5, 20, 30, 50), False)), (lstm.build_network, ((4, 3), True))],
)
def test_padding_changes_no_output(build, arguments):
    network = build(3, 1, *arguments)
    rng = np.random.default_rng(0)
    network.set_weights([rng.normal(0, 0.1, weight.shape) for weight in network.weights])
    x = rng.normal(size=(1, 12, 3)).astype(np.float32)
    unpadded = network((x, np.ones((1, 12), bool)))
    padded = network((np.pad(x, ((0, 0), (0, 9), (0, 0))), np.arange(21)[None] < 12))
    np.testing.assert_allclose(padded[:, :12], unpadded, atol=1e-5)


def test_paper_recipe_has_the_published_settings(ces):
    settings = create_model("cnn", {"recipe": "paper"}, ces.corpus, FeatureCache()).settings
    assert (settings.epochs, settings.optimiser, settings.learning_rate) == (500, "adagrad", 1e-3)
    assert (settings.crop, settings.normalise, settings.postprocess) == (0, "corpus", False)
    assert [
        settings.get_fixed_delay(name, looks_ahead=True) for name in ("arousal", "valence")
    ] == [4, 2.8]
    assert settings.get_fixed_delay("arousal", looks_ahead=False) == 0


@pytest.mark.parametrize(("optimiser", "step"), [("adagrad", 1), ("rmsprop", 10**0.5)])
def test_first_optimizer_step_matches_keras_2_for_a_small_gradient(optimiser, step):
    architecture = networks.Architecture(lstm.CACHE_KEY, lstm.build_network, (2, 1, (2,), False))
    network = architecture.initialize_network("mse", optimiser, 0)
    bias = network.weights[-1]
    network.optimizer.learning_rate = 1e-3
    network.optimizer.apply([np.full(1, 1e-4, np.float32)], [bias])
    assert bias.numpy() == pytest.approx([-1e-3 * step], rel=0.01)


def test_paper_baseline_matches_the_organisers_script(ces):
    model = create_model(
        "baseline-lstm", {"recipe": "paper", "epochs": 1}, ces.corpus, FeatureCache()
    )
    assert (model.settings.features, model.settings.delay) == (("boaw:mfcc",), 2)
    network = lstm.build_network(
        3, 3, *model.create_estimator(model.settings).architecture.arguments
    )
    layers = [layer for layer in network.layers if type(layer).__name__ == "LSTM"]
    assert [(layer.units, layer.dropout, layer.recurrent_dropout) for layer in layers] == [
        (64, 0.1, 0.1),
        (32, 0.1, 0.1),
    ]
    devel = ces.corpus.part("devel")
    predictor = model.fit(ces.corpus.part("train"), devel)
    counts = 10 ** predictor.pipeline.compute_inputs(devel, model.cache)[0] - 1
    np.testing.assert_allclose(counts, counts.round(), atol=1e-3)


@pytest.mark.parametrize("suffix", ["xbow", "xbow_6s", "egemaps_xbow"])
def test_baseline_finds_the_bags_of_every_package_year(ces, suffix):
    name = f"audio_features_{suffix}"
    package = ces.copy()
    (package.root / name).mkdir()
    (package.root / name / "Train_DE_01.csv").write_text("'Train_DE_01';0.0;1\n")
    model = create_model("baseline-lstm", {}, package.corpus, FeatureCache())
    assert model.settings.features == (f"package:{name}",)


def test_best_epoch_is_restored(ces):
    run = ac.train(ces.corpus, dim="arousal", recipe="paper", epochs=8, learning_rate=0.01)
    curve = run.record.system.notes["curves"]["arousal"]
    assert curve[-1] < max(curve) == pytest.approx(run.devel_score, abs=1e-5)
    assert run.record.system.notes["inputs"] == 47


def test_interrupted_training_resumes_to_the_same_result(ces, monkeypatch):
    options = {"dim": "valence", "epochs": 4, "dropout": 0.1}
    uninterrupted = ac.train(ces.corpus, out="whole", **options)
    compute_learning_rate = networks.compute_learning_rate
    fractions = []

    def interrupt_once(config, fraction_done):
        fractions.append(fraction_done)
        if len(fractions) == 20:
            raise KeyboardInterrupt
        return compute_learning_rate(config, fraction_done)

    monkeypatch.setattr(networks, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(networks, "compute_learning_rate", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        ac.train(ces.corpus, out="resumed", **options)
    resumed = ac.train(ces.corpus, out="resumed", **options)
    assert len(fractions) == 20 + 16  # the last two epochs of 8 steps
    np.testing.assert_array_equal(
        resumed.predictions["test"].values, uninterrupted.predictions["test"].values
    )


@pytest.fixture(
    scope="module",
    params=[{"dim": "arousal", "delay": 0, "normalise": "recording"}, {}],
    ids=["running statistics", "a delay for each dimension"],
)
def causal(request, ces, trained):
    return trained(ces, "causal", "cnn", causal=True, epochs=2, **request.param)


def test_causal_prediction_is_independent_of_later_audio(ces, causal):
    waveform, sample_rate = soundfile.read(ces.root / "audio" / "Test_DE_01.wav")
    soundfile.write("same.wav", waveform, sample_rate)
    waveform[12 * sample_rate :] = 8 * waveform[: -12 * sample_rate]
    soundfile.write("changed.wav", waveform[: 20 * sample_rate], sample_rate)
    original, changed = ac.predict(causal, ["same.wav", "changed.wav"], jobs=1).recordings.values()
    np.testing.assert_allclose(changed.values[:121], original.values[:121], atol=1e-5)
    assert np.abs(changed.values[130:200] - original.values[130:200]).max() > 0.01


def test_live_prediction_matches_offline_prediction(ces, causal):
    path = ces.root / "audio" / "Test_DE_01.wav"
    turns = ces.root / "turns" / "Test_DE_01.csv"
    pcm = soundfile.read(path, dtype="int16")[0].tobytes()
    chunks = (pcm[start : start + 3333] for start in range(0, len(pcm), 3333))
    times, values = zip(*ac.predict_live(causal, chunks, turns=turns), strict=True)
    offline = ac.predict(causal, [path], turns=turns).recordings[str(path)]
    row_count = len(offline.times)
    np.testing.assert_allclose(times[:row_count], offline.times)
    np.testing.assert_allclose(values[:row_count], offline.values, atol=1e-4)


def test_live_prediction_rejects_a_non_causal_run(svr, refused):
    assert "--causal" in refused("predict", svr["arousal"].directory, "-")
