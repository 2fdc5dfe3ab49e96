"""Helpers that know nothing about tasks or batches."""
