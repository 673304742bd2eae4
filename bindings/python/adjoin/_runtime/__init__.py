"""Runs compiled programs: finds one for a call, moves values to and fro, and reports failures."""
