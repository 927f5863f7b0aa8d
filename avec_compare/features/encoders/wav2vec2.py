"""The wav2vec 2.0 family, run by the transformers library."""

from collections.abc import Iterator

from avec_compare.features.encoders.checkpoints import Checkpoint
from avec_compare.io.arrays import Array
from avec_compare.io.audio import SAMPLE_RATE
from avec_compare.support.messages import InputError


class Wav2Vec2Encoder:
    """All layers of the encoder in float32, without any fine-tuning head."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        directory = checkpoint.weights[0].parent
        self.preprocessor = transformers.AutoFeatureExtractor.from_pretrained(
            directory, trust_remote_code=False
        )
        model, loading_info = transformers.AutoModel.from_pretrained(
            directory, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
        # The library initializes missing weights randomly. Only training reads the mask embedding.
        missing_keys = [key for key in loading_info["missing_keys"] if "masked_spec" not in key]
        if missing_keys:
            raise InputError(f"it lacks the weights {min(missing_keys)}")
        self.model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()

    def compute_states(self, waveform: Array) -> Iterator[Array]:
        """Yield each layer's hidden states, one for each 20 ms: shape (state_count, width)."""
        import torch

        inputs = self.preprocessor(waveform, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        with torch.inference_mode():
            outputs = self.model(**inputs.to(self.model.device), output_hidden_states=True)
        return (states[0].cpu().numpy() for states in outputs.hidden_states[1:])
