"""Announces incidents, pauses and quarantines to an address of the operator's."""
