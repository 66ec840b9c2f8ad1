"""Encoders, which the kinds share: from a chunk to typed rows, and on to a learner's input."""
