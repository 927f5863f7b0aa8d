"""Pretrained speech encoders, and the feature sets made of their hidden states."""
