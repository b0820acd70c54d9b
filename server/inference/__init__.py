"""Shares the networks among calls, on this machine or in a pool."""
