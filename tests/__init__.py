"""A regular package, as a benchmark's dependency installs another of this name."""
