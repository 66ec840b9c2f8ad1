"""Texts as sequences of terms."""
