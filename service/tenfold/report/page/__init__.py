"""report.html: one offline file, drawn from the tables and the manifest alone."""
