"""The networks as torch modules. Only export, training and enrolment import these."""
