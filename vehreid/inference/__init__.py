"""Trained models at work: the model file, embedding, evaluation, galleries and export."""
