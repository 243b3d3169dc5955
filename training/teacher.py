"""Runs the BERT sentence encoders that the embedding is distilled from, in numpy so that training needs no PyTorch."""

from collections.abc import Sequence

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

from nlp.vectors import FloatArray

ATTENTION_HEAD_COUNT = 12
BATCH_TOKEN_COUNT = 400


class TeacherEncoder:
    def __init__(self, repository: str, revision: str) -> None:
        self._weights = load_file(hf_hub_download(repository, "model.safetensors", revision=revision))
        self._layer_count = sum(name.endswith("intermediate.dense.bias") for name in self._weights)

    def encode(self, token_sequences: Sequence[Sequence[int]]) -> FloatArray:
        """Returns the mean-pooled output of each token sequence. Batches have one length, so they need no padding."""
        lengths = np.array([len(token_ids) for token_ids in token_sequences])
        vectors = np.zeros((len(token_sequences), len(self._weights["embeddings.LayerNorm.bias"])), np.float32)
        for length in np.unique(lengths):
            same_length_indices = np.flatnonzero(lengths == length)
            for batch in np.array_split(
                same_length_indices, len(same_length_indices) * length // BATCH_TOKEN_COUNT + 1
            ):
                vectors[batch] = self._encode_batch(np.array([token_sequences[index] for index in batch.tolist()]))
        return vectors

    def _encode_batch(self, token_ids: NDArray[np.int64]) -> FloatArray:
        batch_size, length = token_ids.shape
        states = (
            self._weights["embeddings.word_embeddings.weight"][token_ids]
            + self._weights["embeddings.position_embeddings.weight"][:length]
            + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        states = self._apply_layer_norm(states.reshape(batch_size * length, -1), "embeddings")
        for layer_index in range(self._layer_count):
            layer = f"encoder.layer.{layer_index}"
            attention_output = self._apply_dense(
                self._apply_attention(states, length, layer), f"{layer}.attention.output.dense"
            )
            states = self._apply_layer_norm(states + attention_output, f"{layer}.attention.output")
            intermediate = _apply_gelu(self._apply_dense(states, f"{layer}.intermediate.dense"))
            states = self._apply_layer_norm(
                states + self._apply_dense(intermediate, f"{layer}.output.dense"), f"{layer}.output"
            )
        return states.reshape(batch_size, length, -1).mean(axis=1)

    def _apply_attention(self, states: FloatArray, length: int, layer: str) -> FloatArray:
        head_size = states.shape[1] // ATTENTION_HEAD_COUNT
        query, key, value = (
            self._apply_dense(states, f"{layer}.attention.self.{projection}")
            .reshape(-1, length, ATTENTION_HEAD_COUNT, head_size)
            .swapaxes(1, 2)
            for projection in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / head_size**0.5
        exp_scores = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return (exp_scores / exp_scores.sum(axis=-1, keepdims=True) @ value).swapaxes(1, 2).reshape(states.shape)

    def _apply_dense(self, states: FloatArray, name: str) -> FloatArray:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _apply_layer_norm(self, states: FloatArray, name: str) -> FloatArray:
        centred = states - states.mean(axis=1, keepdims=True)
        scaled = centred / np.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-12)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _apply_gelu(values: FloatArray) -> FloatArray:
    return 0.5 * values * (1 + np.tanh(values * (0.7978846 + 0.0356774 * values * values)))
