"""The training harness that all learners and the league share."""
