"""The predictor of every contour model, for whole recordings and for live audio."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.features.base import STEP_SECONDS
from avec_compare.features.cache import FeatureCache
from avec_compare.io.arrays import Array, Arrays, add_key_prefix
from avec_compare.kinds import Contour, Contours
from avec_compare.models.base import FeatureWeights, PipelinePredictor, Turns
from avec_compare.models.contours.head import ContourHead
from avec_compare.models.contours.pipeline import ContourPipeline
from avec_compare.models.contours.time_grid import LabelGrid


@dataclass(frozen=True, eq=False, kw_only=True)
class ContourPredictor(PipelinePredictor[ContourPipeline]):
    """One pipeline, and a head for each dimension."""

    heads: Mapping[str, ContourHead]
    label_grid: LabelGrid

    @property
    def uses_turns(self) -> bool:
        return self.pipeline.settings.turn_mark

    def get_feature_weights(self, cache: FeatureCache) -> FeatureWeights:
        columns = []
        for head in self.heads.values():
            if (weights := head.regressor.get_feature_weights()) is None:
                return {}
            columns.append(weights * head.target_transform.scaler.scale)
        return self._name_weights(list(self.heads), np.hstack(columns), cache)

    def predict_stream(
        self, pcm: Iterable[bytes], turns: Turns, cache: FeatureCache
    ) -> Iterator[tuple[float, Array]]:
        if not self.pipeline.estimator.causal_receptive_field:
            return super().predict_stream(pcm, turns, cache)
        return self._predict_chunks(self.pipeline.stream_inputs(pcm, turns, cache), cache)

    def _predict_cached(self, corpus: Corpus, cache: FeatureCache) -> Contours:
        functions = [head.create_function(cache.directory) for head in self.heads.values()]
        recordings = {}
        for batch in self.pipeline.iterate_batches(corpus):
            inputs = self.pipeline.compute_batch_inputs(batch, cache)
            outputs_by_head = [predict(inputs) for predict in functions]
            for index, name in enumerate(batch.names):
                times = self.label_grid.get_times(len(inputs[index]))
                columns = [
                    head.interpolate_labels(outputs[index], times)
                    for head, outputs in zip(self.heads.values(), outputs_by_head, strict=True)
                ]
                recordings[name] = Contour(times, np.hstack(columns))
        return Contours(recordings, tuple(self.heads))

    def _predict_chunks(
        self, input_chunks: Iterable[Array], cache: FeatureCache
    ) -> Iterator[tuple[float, Array]]:
        """Yield each step's time and values as soon as they are known, which is before that time.

        Only the receptive field of the inputs, and the outputs within the delay, stay in memory.
        """
        functions = [head.create_function(cache.directory) for head in self.heads.values()]
        transforms = [head.target_transform for head in self.heads.values()]
        receptive_field = self.pipeline.estimator.causal_receptive_field
        lookahead = self.pipeline.lookahead
        max_lag = max(transform.lag for transform in transforms)
        context: Array | None = None
        outputs = np.empty((0, len(transforms)))
        first_output_step = 0
        next_step = 0
        for chunk in input_chunks:
            inputs = chunk if context is None else np.concatenate([context, chunk])
            context = inputs[-receptive_field:]
            new_outputs = [predict([inputs])[0][-len(chunk) :] for predict in functions]
            outputs = np.vstack([outputs, np.column_stack(new_outputs)])
            received_count = first_output_step + len(outputs)
            # A step within the initial delay waits for the output at its own time.
            end_step = received_count + min(
                lookahead if received_count + lookahead < transform.lag else transform.lag
                for transform in transforms
            )
            columns = [
                transform.inverse_transform(column)
                for transform, column in zip(transforms, outputs.T, strict=True)
            ]
            for step in range(next_step, end_step):
                values = [column[step - first_output_step] for column in columns]
                yield round(step * STEP_SECONDS, 6), np.array(values)
            next_step = end_step
            if (obsolete_count := next_step - max_lag - first_output_step) > 0:
                outputs = outputs[obsolete_count:]
                first_output_step += obsolete_count

    def _collect_arrays(self) -> Arrays:
        arrays = self.pipeline.to_arrays() | self.label_grid.to_arrays()
        arrays["dimensions"] = np.array(list(self.heads))
        for dimension, head in self.heads.items():
            arrays |= add_key_prefix(dimension, head.to_arrays())
        return arrays
