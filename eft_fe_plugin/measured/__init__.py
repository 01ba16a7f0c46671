"""Measured modes: tables as spreadsheets save them, and universal files."""
