"""What reports, comparisons, diagnoses and pages share to show numbers and text."""
