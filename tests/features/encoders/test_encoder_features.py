"""The encoders' values, checkpoint files and cache entries."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import soundfile
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

import avec_compare as ac
from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.features import runtime
from avec_compare.features.base import FeatureConfig
from avec_compare.features.cache import FeatureCache
from avec_compare.features.encoders import extractors, whisper
from avec_compare.features.encoders.checkpoints import find_checkpoint
from avec_compare.features.encoders.extractors import ClipStateExtractor, StepStateExtractor
from avec_compare.features.union import FeatureUnion
from avec_compare.io.files import hash_file
from avec_compare.support.messages import InputError

TIMES = np.arange(48_000) / 16_000
CHIRP = 0.3 * np.sin(2 * np.pi * (120 * TIMES + 40 * TIMES**2)) * np.sin(4 * np.pi * TIMES) ** 2
NOISE = 0.01 * np.random.default_rng(0).standard_normal(len(TIMES))
WAVEFORM = (CHIRP + 0.05 * np.sin(2 * np.pi * 1700 * TIMES) + NOISE).astype(np.float32)


def extract_pooled(model, precision="float32", waveform=WAVEFORM, depth=2):
    extractor = ClipStateExtractor(find_checkpoint(str(model)), depth, precision)
    return extractor.extract([waveform])[0]["pooled"]


def compute_features(model, instance="clip", **options):
    """Return the features of `WAVEFORM`, through the feature cache."""
    if not Path("a.wav").exists():
        soundfile.write("a.wav", WAVEFORM, 16_000, "FLOAT")
    corpus = Corpus(None, (Item("a", Path("a.wav").resolve()),), None)
    feature_union = FeatureUnion(
        [str(model)], instance, FeatureConfig(**options), FeatureCache(1, Path("cache"))
    )
    feature_union.prepare(corpus)
    return feature_union.transform(corpus, feature_union.fit(corpus))[0]


def write_variant(source, weights=None, **config):
    """Write a checkpoint with the config of `source`, these changes to it, and `weights`."""
    directory = Path("variant").resolve()
    directory.mkdir()
    settings = json.loads(Path(source, "config.json").read_text()) | config
    (directory / "config.json").write_text(json.dumps({k: v for k, v in settings.items() if v}))
    if weights:
        save_file(weights, directory / "model.safetensors")
    return directory


@pytest.fixture
def weights(small_whisper):
    return load_file(Path(small_whisper, "model.safetensors"))


def compute_reference_states(weights, waveform):
    """Yield each layer's states by a plain float64 implementation of the published encoder."""
    import librosa

    def apply_layer(x, name):
        weight, bias = (weights[f"model.encoder.{name}.{part}"] for part in ("weight", "bias"))
        if "norm" in name:
            centered = x - x.mean(1, keepdims=True)
            return centered / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weight + bias
        if "conv" in name:
            frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((1, 1), (0, 0))), 3, 0)
            return np.einsum("tik,oik->to", frames, weight) + bias
        return x @ weight.T + (0 if name.endswith("k_proj") else bias)

    def apply_gelu(x):
        return x * (1 + erf(x / np.sqrt(2))) / 2

    mel = librosa.feature.melspectrogram(
        y=waveform, sr=16_000, n_fft=400, hop_length=160, n_mels=80, pad_mode="reflect"
    )
    x = librosa.power_to_db(mel[:, :-1], top_db=80).T / 40 + 1
    x = apply_gelu(apply_layer(apply_gelu(apply_layer(x, "conv1")), "conv2")[::2])
    x = x + weights["model.encoder.embed_positions.weight"][: len(x)]
    for layer in ("layers.0", "layers.1"):
        normalized = apply_layer(x, f"{layer}.self_attn_layer_norm")
        q, k, v = (
            np.hsplit(apply_layer(normalized, f"{layer}.self_attn.{p}_proj"), 2) for p in "qkv"
        )
        heads = [softmax(q[h] @ k[h].T / np.sqrt(8), axis=1) @ v[h] for h in range(2)]
        x = x + apply_layer(np.hstack(heads), f"{layer}.self_attn.out_proj")
        hidden = apply_gelu(
            apply_layer(apply_layer(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        )
        x = x + apply_layer(hidden, f"{layer}.fc2")
        yield x


@pytest.mark.parametrize("length", [48_000, 20_200, 1600])
@pytest.mark.slow
def test_float32_states_equal_the_reference_implementation(small_whisper, weights, length):
    weights = {k: v * (8 if "norm" in k else 3) for k, v in weights.items()}  # sharp attention
    expected = list(compute_reference_states(weights, WAVEFORM[:length]))
    checkpoint = find_checkpoint(str(write_variant(small_whisper, weights)))
    actual = ClipStateExtractor(checkpoint, 2, "float32").compute_states(WAVEFORM[:length])
    np.testing.assert_allclose(list(actual), expected, atol=1e-3 * np.std(expected))


@pytest.mark.slow
def test_whisper_tiny_states_equal_those_of_transformers():
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache("openai/whisper-tiny", "model.safetensors"), str):
        pytest.skip("whisper-tiny has not been downloaded")
    expected = [
        [0.6010, 0.4928, 0.5312, 0.2782],
        [0.5900, 0.5852, 0.6726, 0.2081],
        [0.7476, 0.0956, 0.6855, 0.1727],
        [-0.1470, -1.0500, 1.0491, 0.0881],
    ]
    np.testing.assert_allclose(extract_pooled("whisper-tiny", depth=4)[:4, :4], expected, atol=1e-3)


def test_int8_approximates_float32_and_the_gpu_arithmetic_approximates_int8(
    small_whisper, weights, monkeypatch
):
    exact = extract_pooled(small_whisper)
    int8 = extract_pooled(small_whisper, "int8")
    monkeypatch.setattr(whisper, "list_gpu_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(extractors, "_load_encoder", extractors._load_encoder.__wrapped__)
    rounded = extract_pooled(write_variant(small_whisper, weights), "int8")
    assert 0 < 5 * np.abs(rounded - int8).max() < np.abs(exact - int8).max() < 0.05 * exact.std()


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_embedding_is_independent_of_its_batch(small_whisper, precision):
    waveforms = [WAVEFORM, WAVEFORM[:1600] * 30, WAVEFORM[:20_123], np.tile(WAVEFORM, 11)]
    batch_results = ClipStateExtractor(find_checkpoint(small_whisper), 2, precision).extract(
        waveforms
    )
    for waveform, arrays in zip(waveforms, batch_results, strict=True):
        np.testing.assert_array_equal(
            arrays["pooled"], extract_pooled(small_whisper, precision, waveform)
        )


@pytest.mark.slow
def test_long_clip_is_pooled_over_all_windows(small_whisper, weights):
    waveform = np.concatenate([np.tile(WAVEFORM, 6), np.tile(NOISE, 6)]).astype(np.float32)
    states = np.hstack(
        [list(compute_reference_states(weights, half)) for half in np.split(waveform, 2)]
    )
    expected = np.vstack([states.mean(axis=1), states.std(axis=1)])
    np.testing.assert_allclose(
        extract_pooled(small_whisper, waveform=waveform), expected, atol=1e-4
    )


def test_one_cache_entry_serves_all_layers_and_poolings(small_whisper, monkeypatch):
    pooled = extract_pooled(small_whisper, "int8")
    steps = compute_features(small_whisper, "recording", layer=1)
    np.testing.assert_array_equal(compute_features(small_whisper, layer=1), pooled[:1])
    monkeypatch.delattr(extractors, "_load_encoder")
    concatenated = compute_features(small_whisper, layer=(2, 1), pooling="mean+std")
    np.testing.assert_array_equal(concatenated, pooled.reshape(1, -1))
    np.testing.assert_array_equal(
        compute_features(small_whisper, layer=2, pooling="mean+std")[0, 16:], pooled[3]
    )
    layers = np.array([steps, compute_features(small_whisper, "recording")], dtype=float)
    mean = (layers / layers.std(axis=1, keepdims=True)).mean(axis=0)
    np.testing.assert_allclose(
        compute_features(small_whisper, "recording", layer=(1, 2)), mean, atol=1e-3
    )
    with pytest.raises(InputError, match="no layer 3"):
        compute_features(small_whisper, layer=(1, 3))
    with pytest.raises(InputError, match="is for clips"):
        compute_features(small_whisper, "recording", pooling="mean+std")


def test_step_states_of_a_long_recording_are_time_aligned(small_whisper):
    waveform = np.zeros(20 * 16_000 + 700, np.float32)
    extractor = StepStateExtractor(find_checkpoint(small_whisper), 1, "float32")
    frames = extractor.extract([waveform])[0]["1"]
    waveform[14 * 16_000 : 14 * 16_000 + 1600] = WAVEFORM[2000:3600]
    frames_with_burst = extractor.extract([waveform])[0]["1"]
    assert frames.shape == (201, 16)
    differences = (frames_with_burst - frames).astype(float)[120:180]
    assert np.linalg.norm(differences - np.median(differences, axis=0), axis=1).argmax() == 20


@pytest.mark.slow
def test_extraction_imports_no_deep_learning_framework(small_whisper):
    code = (
        "import sys, numpy, avec_compare.features.registry\n"
        "from avec_compare.features.encoders.extractors import ClipStateExtractor\n"
        "from avec_compare.features.encoders.checkpoints import find_checkpoint\n"
        "ClipStateExtractor(find_checkpoint(sys.argv[1]), 2, 'int8')"
        ".extract([numpy.ones(4000, 'f')])\n"
        "assert not {'tensorflow', 'keras', 'torch'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, small_whisper]).returncode == 0


def test_sharded_bfloat16_checkpoint_loads(small_whisper, weights):
    directory = write_variant(small_whisper)
    shards = {key: f"part{index % 2}.safetensors" for index, key in enumerate(weights)}
    for shard in set(shards.values()):
        shard_weights = {
            k: v.astype(ml_dtypes.bfloat16) for k, v in weights.items() if shards[k] == shard
        }
        save_file(shard_weights, directory / shard)
    (directory / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    np.testing.assert_allclose(extract_pooled(directory), extract_pooled(small_whisper), atol=5e-3)


@pytest.mark.parametrize(
    ("config", "removed_key", "message"),
    [
        ({"model_type": "bert"}, "?", "of type 'bert', which is neither whisper nor"),
        ({"encoder_layers": None}, "?", "how many layers"),
        ({"encoder_attention_heads": None}, "?", "config.json lacks 'encoder_attention_heads'"),
        ({"encoder_attention_heads": 3}, "?", "cannot be used as an encoder"),
        ({"activation_function": "prelu"}, "?", "activation_function is 'prelu'"),
        ({}, "1.fc2", "lacks the weights encoder.layers.1.fc2"),
        ({}, "model", "without model.safetensors or"),
    ],
)
def test_unusable_checkpoint_raises_input_error(
    small_whisper, weights, config, removed_key, message
):
    remaining_weights = {key: value for key, value in weights.items() if removed_key not in key}
    with pytest.raises(InputError, match=message):
        compute_features(write_variant(small_whisper, remaining_weights, **config))


def test_truncated_weights_raise_input_error(small_whisper, weights):
    path = write_variant(small_whisper, weights) / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(InputError, match="cannot be used as an encoder"):
        compute_features(path.parent)


def test_download_size_is_logged_before_the_download(small_whisper, monkeypatch, caplog):
    import huggingface_hub as hub

    def download_file(repository, file, revision):
        assert file == "config.json" or "290 MB" in caplog.text
        return Path(small_whisper, file)

    def get_metadata(url):
        return hub.HfFileMetadata(None, None, url, 290_000_000 if "tensors" in url else 9, None)

    monkeypatch.setattr(hub, "hf_hub_download", download_file)
    monkeypatch.setattr(hub, "get_hf_file_metadata", get_metadata)
    assert find_checkpoint("someone/whisper-like").depth == 2


@pytest.mark.parametrize("prefix", ["", "encoder.", "whisper.encoder."])
def test_encoder_is_found_under_any_prefix(small_whisper, weights, prefix):
    renamed = {key.replace("model.encoder.", prefix): value for key, value in weights.items()}
    np.testing.assert_array_equal(
        extract_pooled(write_variant(small_whisper, renamed)), extract_pooled(small_whisper)
    )


def test_short_context_encoder_gets_shorter_windows(small_whisper, weights):
    key = "model.encoder.embed_positions.weight"
    directory = write_variant(
        small_whisper, weights | {key: weights[key][:75]}, max_source_positions=75
    )
    halves = [extract_pooled(small_whisper, waveform=half)[:2] for half in np.split(WAVEFORM, 2)]
    np.testing.assert_allclose(extract_pooled(directory)[:2], np.mean(halves, axis=0), atol=1e-6)
    assert compute_features(directory, "recording").shape == (30, 16)


@pytest.mark.parametrize(
    "config", [{"encoder_attention_heads": 4}, {"activation_function": "relu"}]
)
def test_config_is_part_of_the_cache_key(small_whisper, weights, config):
    directory = write_variant(small_whisper, weights, **config)
    assert not np.array_equal(compute_features(small_whisper), compute_features(directory))
    np.testing.assert_array_equal(
        compute_features(directory)[0], extract_pooled(directory, "int8")[:2].ravel()
    )


def test_published_config_adds_nothing_to_the_cache_key(small_whisper, weights):
    shape = {"d_model": 384, "encoder_attention_heads": 6, "encoder_layers": 4}
    directory = write_variant(small_whisper, weights, **shape)
    key = ClipStateExtractor(find_checkpoint(str(directory)), 4, "int8").key
    assert key == f"Pooled {hash_file(directory / 'model.safetensors')} 4 int8"


@pytest.mark.parametrize("failure", ["dropped", "raised", None])
def test_gpu_provider_counts_only_if_a_session_keeps_it(monkeypatch, failure):
    import onnxruntime

    def start_session(model, options, providers, enable_fallback):
        if failure == "raised":
            raise RuntimeError("no CUDA-capable device is detected")
        return SimpleNamespace(get_providers=lambda: [] if failure else providers)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", start_session)
    monkeypatch.setattr(runtime, "_is_provider_usable", runtime._is_provider_usable.__wrapped__)
    assert runtime.list_gpu_providers() == ([] if failure else ["CUDAExecutionProvider"])


@pytest.mark.transformers
@pytest.mark.parametrize("activation", ["gelu_new", "relu", "silu"])
@pytest.mark.slow
def test_saved_whisper_encoder_states_equal_those_of_transformers(activation):
    library, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    sizes = {"d_model": 16, "encoder_attention_heads": 2, "encoder_ffn_dim": 16}
    config = library.WhisperConfig(
        encoder_layers=2,
        max_source_positions=150,
        activation_function=activation,
        init_std=0.3,
        **sizes,
    )
    torch.manual_seed(0)
    encoder = library.models.whisper.modeling_whisper.WhisperEncoder(config).eval()
    encoder.save_pretrained("encoder")
    inputs = library.WhisperFeatureExtractor(chunk_length=3)(
        WAVEFORM, sampling_rate=16_000, return_tensors="pt"
    )
    states = encoder(inputs.input_features, output_hidden_states=True).hidden_states[1]
    np.testing.assert_allclose(extract_pooled("encoder")[0], states[0].mean(0).detach(), atol=1e-4)


def test_wav2vec2_without_transformers_names_the_extra(small_whisper, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"\[transformers\]"):
        compute_features(write_variant(small_whisper, model_type="wavlm"))


@pytest.mark.transformers
@pytest.mark.parametrize("family", ["Wav2Vec2", "WavLM", "Hubert", "Wav2Vec2Bert"])
@pytest.mark.slow
def test_wav2vec2_family_states_equal_those_of_transformers(family):
    library, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = getattr(library, f"{family}Config")(num_hidden_layers=3, conv_dim=[8] * 7, **sizes)
    torch.manual_seed(0)
    classifier = getattr(library, f"{family}ForSequenceClassification")(config).eval()
    preprocessor_family = "SeamlessM4T" if family == "Wav2Vec2Bert" else "Wav2Vec2"
    inputs = getattr(library, f"{preprocessor_family}FeatureExtractor")()
    classifier.save_pretrained(directory := Path("classifier").resolve(), max_shard_size="40KB")
    inputs.save_pretrained(directory)
    model_inputs = inputs(WAVEFORM, sampling_rate=16_000, return_tensors="pt")
    expected = (
        classifier(**model_inputs, output_hidden_states=True).hidden_states[2].mean(1).detach()
    )
    np.testing.assert_allclose(compute_features(directory), expected, atol=1e-4)
    assert compute_features(directory, "recording").shape == (30, 32)
    expected = compute_features(directory)
    preprocessor_path = directory / "preprocessor_config.json"
    processor = {"feature_extractor": json.loads(preprocessor_path.read_text())}
    (directory / "processor_config.json").write_text(json.dumps(processor))
    preprocessor_path.unlink()
    np.testing.assert_array_equal(compute_features(directory), expected)


@pytest.mark.slow
def test_contour_model_trains_on_encoder_features(ces, small_whisper):
    run = ac.train(ces.corpus, "boaw-svr", dim="arousal", features=[small_whisper, "egemaps"])
    assert run.record.system.notes["inputs"] == 16 + 46 + 1
