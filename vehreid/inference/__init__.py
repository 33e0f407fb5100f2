"""Trained models at work: the model file, embedding and evaluation."""
