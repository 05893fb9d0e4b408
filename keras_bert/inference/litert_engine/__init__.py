"""The encoder as a LiteRT graph, which its XNNPACK kernels compute in 8 bits. It needs the `int8` extra."""
