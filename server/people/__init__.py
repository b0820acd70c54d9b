"""What concerns a person across profiles and sessions: enrolment links, erasure and export."""
