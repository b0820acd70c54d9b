"""Enrolment, calibration, consent and the store of people."""
