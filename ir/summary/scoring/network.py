"""A regression network with one hidden layer, for the learned summariser. Inference is two matrix products."""

from typing import NamedTuple

import numpy as np

from nlp.vectors import FloatArray


class RegressionNetwork(NamedTuple):
    hidden_weights: FloatArray
    hidden_biases: FloatArray
    output_weights: FloatArray
    output_bias: FloatArray

    def predict(self, features: FloatArray) -> FloatArray:
        """Returns a prediction for each row of `features`."""
        hidden = np.maximum(features @ self.hidden_weights + self.hidden_biases, 0)
        predictions: FloatArray = hidden @ self.output_weights + self.output_bias
        return predictions
