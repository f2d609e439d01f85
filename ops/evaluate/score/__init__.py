"""Scores a replay's verdicts against what the recorded runs went on to do.

docs/evaluation.md defines each figure.
"""
