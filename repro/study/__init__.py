"""From a study file to runs, cohorts and records."""
