"""openSMILE: its configurations, its extractor and the feature sets made with it."""
