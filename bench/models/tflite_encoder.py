"""A text encoder of MiniLM's size with seeded weights, as a TFLite file.

It has the operators that the TFLite converter makes of a Keras BERT. With dynamic-range
quantization, weights are int8 and every tensor between two layers is float32.
"""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from models.tflite_writer import Writer

VOCABULARY = 30522
LAYERS = 6
WIDTH = 384
HEADS = 12
HIDDEN_WIDTH = 1536
EPSILON = 1e-12
MASKED_SCORE = -10000.0


class Encoder(Writer):
    def __init__(self, tokens: int, quantized: bool) -> None:
        super().__init__()
        self.tokens, self.quantized = tokens, quantized
        self.random = np.random.default_rng(0)
        ids, mask = self.graph.inputs = [
            self.tensor((1, tokens), "int32", name=name) for name in ("input_ids", "attention_mask")
        ]
        values, bias = self.normalize(self.embed(ids)), self.mask_bias(mask)
        for _ in range(LAYERS):
            values = self.normalize(self.elementwise("ADD", self.attend(values, bias), values))
            hidden = self.elementwise("GELU", self.dense(values, HIDDEN_WIDTH))
            values = self.normalize(self.elementwise("ADD", self.dense(hidden, WIDTH), values))
        self.graph.tensors[values].name = "last_hidden_state"
        self.graph.outputs = [values]

    def embed(self, ids: int) -> int:
        table = self.random.standard_normal((VOCABULARY, WIDTH), np.float32)
        shape, options = (1, self.tokens, WIDTH), schema.GatherOptionsT()
        if self.quantized:
            stored = self.quantized_constant(table, per_channel=False)
            fields = {"kind": "int8", "quantization": self.graph.tensors[stored].quantization}
            rows = self.apply("GATHER", [stored, ids], shape, options, **fields)
            words = self.apply("DEQUANTIZE", [rows], shape)
        else:
            words = self.apply("GATHER", [self.constant(table), ids], shape, options)
        return self.elementwise("ADD", words, self.constant(self.random.normal(0, 0.5, shape)))

    def mask_bias(self, mask: int) -> int:
        kept = self.reshape(self.apply("CAST", [mask], self.shape(mask)), (1, 1, 1, self.tokens))
        masked = self.elementwise("SUB", self.constant(1), kept)
        return self.elementwise("MUL", masked, self.constant(MASKED_SCORE))

    def dense(self, values: int, width: int) -> int:
        *rows, depth = self.shape(values)
        weights = self.random.normal(0, depth**-0.5, (width, depth))
        stored = (
            self.quantized_constant(weights, True) if self.quantized else self.constant(weights)
        )
        inputs = [values, stored, self.constant(self.random.normal(0, 0.05, width))]
        options = schema.FullyConnectedOptionsT(
            keepNumDims=True, asymmetricQuantizeInputs=self.quantized
        )
        return self.apply("FULLY_CONNECTED", inputs, (*rows, width), options)

    def mean(self, values: int) -> int:
        inputs = [values, self.constant([2], "int32")]
        return self.apply("MEAN", inputs, (1, self.tokens, 1), schema.ReducerOptionsT(True))

    def normalize(self, values: int) -> int:
        """Layer normalization, in the steps of tf.nn.moments and tf.nn.batch_normalization."""
        gamma, beta = (self.constant(self.random.normal(mean, 0.05, WIDTH)) for mean in (1, 0))
        mean = self.mean(values)
        variance = self.mean(self.elementwise("SQUARED_DIFFERENCE", values, mean))
        inverse = self.elementwise(
            "RSQRT", self.elementwise("ADD", variance, self.constant(EPSILON))
        )
        factor = self.elementwise("MUL", inverse, gamma)
        scaled = self.elementwise("MUL", values, factor)
        offset = self.elementwise("SUB", beta, self.elementwise("MUL", mean, factor))
        return self.elementwise("ADD", scaled, offset)

    def attend(self, values: int, bias: int) -> int:
        tokens, depth = self.tokens, WIDTH // HEADS
        query, key, value = (
            self.transpose(
                self.reshape(self.dense(values, WIDTH), (1, tokens, HEADS, depth)), (0, 2, 1, 3)
            )
            for _ in range(3)
        )
        square = (1, HEADS, tokens, tokens)
        scores = self.apply(
            "BATCH_MATMUL", [query, key], square, schema.BatchMatMulOptionsT(adjY=True)
        )
        scores = self.elementwise("MUL", scores, self.constant(depth**-0.5))
        scores = self.elementwise("ADD", scores, bias)
        shares = self.apply("SOFTMAX", [scores], square, schema.SoftmaxOptionsT(beta=1.0))
        mixed = self.apply(
            "BATCH_MATMUL", [shares, value], self.shape(value), schema.BatchMatMulOptionsT()
        )
        return self.dense(
            self.reshape(self.transpose(mixed, (0, 2, 1, 3)), (1, tokens, WIDTH)), WIDTH
        )


def encoder_file(tokens: int, quantized: bool) -> bytes:
    return Encoder(tokens, quantized).file()
