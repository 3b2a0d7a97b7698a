"""The builders of the plots. Each raises PerfwizardError where the data cannot give its plot."""
