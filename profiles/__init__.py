"""Enrolled people: their consent, their enrolment and how they are stored."""
